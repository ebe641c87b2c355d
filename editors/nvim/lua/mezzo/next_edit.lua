-- The next edit: when to ask for it, and showing it, jumping to it and accepting it.
local config = require("mezzo.config")
local keys = require("mezzo.keys")
local server = require("mezzo.server")

local M = {}

local PAUSE = { i = 400, n = 60 }

local namespace = vim.api.nvim_create_namespace("mezzo-next-edit")
local timer = assert(vim.uv.new_timer())

---@class mezzo.NextEdit
---@field buffer integer
---@field tick integer
---@field from integer[] A row from 0, and a byte.
---@field to integer[]
---@field lines string[]

---@type mezzo.NextEdit?
M.offer = nil
---@type { client: vim.lsp.Client, id: integer? }?
local pending
---The buffer that has the hint, or would have it.
---@type integer?
local hinted
---The buffer's state after our own last jump or edit.
---@type string?
local own_place

local function mode()
  return vim.api.nvim_get_mode().mode
end

local function place()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  return table.concat({ vim.api.nvim_get_current_buf(), vim.b.changedtick, row, column }, ":")
end

---Whether the user has done nothing since a jump or an accept. Ghost text then waits.
function M.is_following()
  return own_place == place()
end

local function erase()
  for _, buffer in pairs({ hinted, M.offer and M.offer.buffer }) do
    if vim.api.nvim_buf_is_valid(buffer) then
      vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
    end
  end
  keys.release("next_edit")
end

function M.clear()
  timer:stop()
  if pending and pending.id then
    pending.client:cancel_request(pending.id)
  end
  erase()
  M.offer, pending, hinted = nil, nil, nil
end

local function hold_keys()
  local chosen = assert(config.options.keys)
  keys.hold("next_edit", vim.api.nvim_get_current_buf(), {
    { mode = "n", key = chosen.accept, action = "accept" },
    { mode = "i", key = chosen.accept, action = "accept" },
    { mode = "n", key = "<Esc>", action = "dismiss" },
    { mode = "i", key = chosen.dismiss, action = "dismiss" },
  })
end

---Return the offer, if it still applies and Tab has no other job.
local function current()
  local offer = M.offer
  if not offer or not vim.api.nvim_buf_is_loaded(offer.buffer) then
    return nil
  end
  local before = vim.api.nvim_get_current_line():sub(1, vim.fn.col(".") - 1)
  local indenting = not before:match("%S") and not M.is_following()
  local busy = indenting or vim.fn.pumvisible() == 1 or vim.snippet.active()
  local free = mode() == "n" or (mode() == "i" and not busy)
  local same = vim.b[offer.buffer].changedtick == offer.tick
  return free and same and vim.bo.buftype == "" and not require("mezzo.ghost").offer and offer
    or nil
end

function M.draw()
  local offer = current()
  if not pending then
    erase()
  end
  if not offer then
    return
  end
  local buffer, from, to = offer.buffer, offer.from, offer.to
  local lines = vim.tbl_map(function(line)
    return { { line, "MezzoGhost" } }
  end, offer.lines)
  local mark = { end_row = to[1], end_col = to[2], hl_group = "MezzoRemoved" }
  vim.api.nvim_buf_set_extmark(buffer, namespace, from[1], from[2], mark)
  if to[2] == 0 and #lines > 1 and offer.lines[#lines] == "" then
    table.remove(lines)
    mark = { virt_lines = lines, virt_lines_above = true }
  else
    mark = { virt_text = table.remove(lines, 1), virt_text_pos = "inline", virt_lines = lines }
  end
  vim.api.nvim_buf_set_extmark(buffer, namespace, to[1], to[2], mark)

  hinted = vim.api.nvim_get_current_buf()
  local row = from[1] + 1
  local unseen = row < vim.fn.line("w0") or row > vim.fn.line("w$") or vim.fn.foldclosed(row) > 0
  if buffer ~= hinted or unseen then
    local name = vim.fn.fnamemodify(vim.api.nvim_buf_get_name(buffer), ":t")
    local where = buffer ~= hinted and name or row < vim.fn.line(".") and "↑" or "↓"
    local text = ("  Next edit: %s line %d"):format(where, row)
    mark = { virt_text = { { text, "MezzoHint" } } }
    vim.api.nvim_buf_set_extmark(hinted, namespace, vim.fn.line(".") - 1, 0, mark)
  end
  hold_keys()
end

---@param edit table
---@param encoding string
---@return mezzo.NextEdit?
local function offer_of(edit, encoding)
  local buffer = vim.uri_to_bufnr(edit.textDocument.uri)
  if vim.lsp.util.buf_versions[buffer] ~= edit.textDocument.version then
    return nil
  end
  local function point(position)
    local line = vim.api.nvim_buf_get_lines(buffer, position.line, position.line + 1, false)[1]
    return line and { position.line, vim.str_byteindex(line, encoding, position.character, false) }
  end
  local from, to = point(edit.range.start), point(edit.range["end"])
  local lines, tick = vim.split(edit.text, "\n", { plain = true }), vim.b[buffer].changedtick
  return from and to and { buffer = buffer, tick = tick, from = from, to = to, lines = lines }
end

local function ask()
  local client, buffer = server.client(0), vim.api.nvim_get_current_buf()
  if not client then
    return M.clear()
  end
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  local request = { client = client }
  local function handle(_, result)
    if pending == request then
      local edit = result and result.edits[1]
      pending, M.offer = nil, edit and offer_of(edit, client.offset_encoding)
      M.draw()
    end
  end
  pending = request
  ---@diagnostic disable-next-line: param-type-mismatch
  request.id = select(2, client:request("textDocument/copilotInlineEdit", params, handle, buffer))
end

---After a change, or on leaving Insert mode: ask once the user pauses.
function M.follow()
  if M.is_following() or not server.client(0) then
    return
  end
  M.clear()
  timer:start(PAUSE[mode()] or PAUSE.i, 0, vim.schedule_wrap(ask))
end

local function end_undo_step()
  vim.go.undolevels = vim.go.undolevels
end

---Jump to the edit or, if the cursor is there, make it.
---@return boolean acted
function M.accept()
  local offer = current()
  if not offer then
    -- A Tab that comes just before the following edit does must not indent.
    return pending ~= nil and M.is_following()
  end
  local from, to, row = offer.from, offer.to, vim.fn.line(".") - 1
  if offer.buffer ~= vim.api.nvim_get_current_buf() or row < from[1] or row > to[1] then
    erase()
    vim.fn.setpos("''", vim.fn.getpos("."))
    if offer.buffer ~= vim.api.nvim_get_current_buf() then
      local window = vim.fn.bufwinid(offer.buffer)
      vim.cmd(
        window > 0 and ("call win_gotoid(%d)"):format(window) or "hide buffer " .. offer.buffer
      )
    end
    vim.api.nvim_win_set_cursor(0, { from[1] + 1, from[2] })
    vim.cmd("silent! foldopen!")
    own_place = place()
    M.draw()
    return true
  end
  M.clear()
  end_undo_step()
  vim.api.nvim_buf_set_text(0, from[1], from[2], to[1], to[2], offer.lines)
  vim.api.nvim_win_set_cursor(0, { from[1] + 1, from[2] })
  end_undo_step()
  own_place = place()
  ask()
  hold_keys()
  return true
end

---@return boolean shown
function M.dismiss()
  local client, shown = server.client(), current() ~= nil
  M.clear()
  if client and shown then
    ---@diagnostic disable-next-line: param-type-mismatch
    client:notify("mezzo/dismissEdit", vim.empty_dict())
  end
  return shown
end

return M
