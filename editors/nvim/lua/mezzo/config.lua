---@class mezzo.Options
---@field cmd? string[] How to run `mezzo`. By default it is looked for.
---@field debounce? integer Milliseconds from a keystroke to the request.
---@field keys? table<string, string|false> Insert-mode keys by action.
---@field settings? table The server's settings.

local M = {}

---@type mezzo.Options
M.options = {
  debounce = 25,
  keys = {
    accept = "<Tab>",
    accept_word = "<M-Right>",
    accept_line = "<M-Down>",
    next = "<M-]>",
    previous = "<M-[>",
    dismiss = "<C-]>",
    trigger = "<M-\\>",
  },
  -- Sending the workspace's part apart, and empty, tells the server that the rest is the user's.
  settings = { workspace = vim.empty_dict() },
}

---@param options mezzo.Options
function M.merge(options)
  local types = { cmd = "table", debounce = "number", keys = "table", settings = "table" }
  for name, value in pairs(options) do
    if type(value) ~= types[name] then
      error(("Mezzo: bad option %q; see :help mezzo-options"):format(name), 0)
    end
  end
  for action in pairs(options.keys or {}) do
    if M.options.keys[action] == nil then
      error(("Mezzo: no action %q; see :help mezzo-keys"):format(action), 0)
    end
  end
  M.options = vim.tbl_deep_extend("force", M.options, options)
end

return M
