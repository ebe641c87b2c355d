-- When to ask the server, and which replies still apply.
local config = require("mezzo.config")
local ghost = require("mezzo.ghost")
local next_edit = require("mezzo.next_edit")
local server = require("mezzo.server")

local M = {}

---Whether an explicit request is under way.
M.waiting = false

local timer = assert(vim.uv.new_timer())
---@type { client: vim.lsp.Client, id: integer?, place: string }?
local pending

local function inserting()
  return vim.startswith(vim.api.nvim_get_mode().mode, "i") and vim.fn.pumvisible() == 0
end

local function place()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  return table.concat({ vim.api.nvim_get_current_buf(), vim.b.changedtick, row, column }, ":")
end

---The server's snippets have one tab stop, `$0`, and only closers after it.
---@param item table
---@return mezzo.Suggestion
local function suggestion(item)
  local text, closers = item.insertText, ""
  if type(text) == "table" then
    text, closers = text.value:match("^(.*)%$0(.*)$")
    text, closers = text:gsub("\\(.)", "%1"), closers:gsub("\\(.)", "%1")
  end
  local replaces = item.range["end"].character - item.range.start.character
  return { text = text .. closers, replaces = replaces, after_cursor = #closers }
end

---@param value boolean
local function set_waiting(value)
  if M.waiting ~= value then
    M.waiting = value
    server.announce()
  end
end

local function cancel()
  timer:stop()
  if pending and pending.id then
    pending.client:cancel_request(pending.id)
  end
  pending = nil
  set_waiting(false)
end

function M.stop()
  cancel()
  ghost.clear()
end

---After a keystroke: keep the ghost text if it still applies, and otherwise ask for another.
function M.follow()
  if not server.client(0) or (pending and pending.place == place()) then
    return
  end
  cancel()
  ghost.draw()
  if not ghost.offer and not next_edit.is_following() then
    timer:start(
      config.options.debounce,
      0,
      vim.schedule_wrap(function()
        if not pending and not ghost.offer then
          M.request(false)
        end
      end)
    )
  end
end

---The engine has become ready: an automatic request from before that gets no answer.
function M.ask_again()
  if not M.waiting then
    cancel()
    M.follow()
  end
end

---@param explicit boolean
---@param after? fun() Called once the reply is shown.
function M.request(explicit, after)
  local client = server.client(0)
  if not client or not inserting() then
    return
  end
  cancel()
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding) --[[@as table]]
  params.context = { triggerKind = explicit and 1 or 2 }
  local request = { client = client, place = place() }
  local function handle(_, result)
    if pending ~= request then
      return
    end
    pending = nil
    set_waiting(false)
    if result and inserting() and request.place == place() then
      ghost.show(vim.tbl_map(suggestion, result.items), explicit)
      if after then
        after()
      end
    end
  end
  -- Neovim sends its held-back edits first only if it is given the buffer's number, and not 0.
  local buffer = vim.api.nvim_get_current_buf()
  request.id = select(2, client:request("textDocument/inlineCompletion", params, handle, buffer))
  pending = request
  set_waiting(explicit)
end

---Show another alternative. An automatic suggestion has none, so they are asked for first.
---@param step integer
---@return boolean shown
function M.cycle(step)
  local offer, shown = ghost.offer, ghost.remaining()
  if not offer or not shown then
    return false
  end
  if offer.whole and shown.text == offer.suggestions[offer.index].text then
    offer.index = (offer.index + step - 1) % #offer.suggestions + 1
    ghost.draw()
  else
    M.request(true, function()
      if vim.deep_equal(ghost.remaining(), shown) then
        M.cycle(step)
      end
    end)
  end
  return true
end

return M
