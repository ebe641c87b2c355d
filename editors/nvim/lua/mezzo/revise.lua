-- Rewrite, repair and fill: ask the server, show the diff, and apply what is accepted.
local preview = require("mezzo.preview")
local prompt = require("mezzo.prompt")

local M = {}

---@type { client: vim.lsp.Client, id: integer?, action: string }?
M.pending = nil

local function announce()
  require("mezzo.server").announce()
end

function M.cancel()
  if M.pending and M.pending.id then
    M.pending.client:cancel_request(M.pending.id)
  end
  M.pending = nil
  announce()
end

---@param client vim.lsp.Client
---@param buffer integer
---@param command string
---@param arguments table
function M.run(client, buffer, command, arguments)
  M.cancel()
  -- A code action leaves Visual mode on, and the diff waits for Normal mode.
  if vim.fn.mode():match("^[vV\22]") then
    vim.api.nvim_feedkeys(vim.keycode("<Esc>"), "n", false)
  end
  local tick, action = vim.b[buffer].changedtick, command:match("%w+$")
  local function is_current()
    if vim.api.nvim_buf_is_loaded(buffer) and vim.b[buffer].changedtick == tick then
      return true
    end
    vim.notify("Mezzo: the buffer changed, so nothing was applied", vim.log.levels.WARN)
    return false
  end
  local function accept(edits)
    if is_current() then
      vim.lsp.util.apply_text_edits(edits, buffer, client.offset_encoding)
    end
  end

  local request = { client = client, action = action }
  local function handle(failure, result)
    if M.pending ~= request then
      return
    end
    M.pending = nil
    announce()
    if failure then
      vim.notify("Mezzo: " .. failure.message, vim.log.levels.WARN)
    elseif result.alternatives then
      local title = "Mezzo: " .. action .. (result.preferred and "" or ", not sure")
      prompt.in_normal_mode(function()
        if is_current() then
          preview.choose(buffer, result, client.offset_encoding, title, accept)
        end
      end)
    end
  end
  local params =
    { command = command, arguments = { vim.tbl_extend("force", arguments, { preview = true }) } }
  request.id = select(2, client:request("workspace/executeCommand", params, handle, buffer))
  M.pending = request
  announce()
  vim.api.nvim_echo(
    { { ("Mezzo: working on the %s; :Mezzo cancel stops it"):format(action) } },
    false,
    {}
  )
end

---@param line integer From 1.
---@param byte integer
---@param encoding string
---@return lsp.Position
local function position(line, byte, encoding)
  return {
    line = line - 1,
    character = vim.str_utfindex(vim.fn.getline(line), encoding, byte, false),
  }
end

---Return a command's range: the Visual area if the range is that, or whole lines, or the cursor.
---@param command vim.api.keyset.create_user_command.command_args
---@param encoding string
---@return lsp.Range
local function range_of(command, encoding)
  if command.range == 0 then
    return vim.lsp.util.make_range_params(0, encoding).range
  end
  local visual = command.line1 == vim.fn.line("'<") and command.line2 == vim.fn.line("'>")
  local last = vim.fn.getline(command.line2)
  local from, to = 0, #last
  if visual and vim.fn.visualmode() == "v" then
    local column = math.min(vim.fn.col("'>"), #last + 1)
    local size = vim.o.selection == "exclusive" and 0 or #vim.fn.matchstr(last, ".", column - 1)
    from, to = vim.fn.col("'<") - 1, column - 1 + size
  end
  return {
    start = position(command.line1, from, encoding),
    ["end"] = position(command.line2, to, encoding),
  }
end

---@param buffer integer
---@param encoding string
---@return lsp.Range[]
local function problems(buffer, encoding)
  local serious = { severity = { min = vim.diagnostic.severity.WARN } }
  return vim.tbl_map(function(each)
    return {
      start = position(each.lnum + 1, each.col, encoding),
      ["end"] = position(each.end_lnum + 1, each.end_col, encoding),
    }
  end, vim.diagnostic.get(buffer, serious))
end

---Run `:[range]Mezzo ACTION [strength=S] [instruction]`.
---@param command vim.api.keyset.create_user_command.command_args
function M.command(command)
  local server, buffer = require("mezzo.server"), vim.api.nvim_get_current_buf()
  vim.wait(10000, function()
    return server.client(0) ~= nil or server.status.state ~= "loading"
  end, 20)
  local client = server.client(0)
  if not client then
    return vim.notify("Mezzo: " .. server.status.detail, vim.log.levels.WARN)
  end
  local action, words = command.args:match("^%s*(%S+)%s*(.*)")
  local strength, rest = words:match("^strength=(%S*)%s*(.*)")
  M.run(client, buffer, "mezzo." .. action, {
    uri = vim.uri_from_bufnr(buffer),
    range = range_of(command, client.offset_encoding),
    diagnostics = problems(buffer, client.offset_encoding),
    instruction = rest or words,
    strength = tonumber(strength) or strength,
  })
end

return M
