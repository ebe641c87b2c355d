-- Drawing and accepting ghost text.
local keys = require("mezzo.keys")

local M = {}

local namespace = vim.api.nvim_create_namespace("mezzo")

---@class mezzo.Suggestion
---@field text string
---@field replaces integer How many closers after the cursor it takes the place of.
---@field after_cursor integer How many closers at its end the cursor is left before.

---@class mezzo.Offer
---@field buffer integer
---@field row integer From 0.
---@field before string The text of the line before the cursor, when the offer was made.
---@field after string
---@field suggestions mezzo.Suggestion[]
---@field index integer
---@field whole boolean Whether it answers an explicit request.

---@type mezzo.Offer?
M.offer = nil

---@return integer row, string before, string after
local function cursor()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  local line = vim.api.nvim_get_current_line()
  return row - 1, line:sub(1, column), line:sub(column + 1)
end

---@param suggestions mezzo.Suggestion[]
---@param whole boolean
function M.show(suggestions, whole)
  local row, before, after = cursor()
  M.clear()
  M.offer = {
    buffer = vim.api.nvim_get_current_buf(),
    row = row,
    before = before,
    after = after,
    suggestions = suggestions,
    index = 1,
    whole = whole,
  }
  M.draw()
end

---Find each closer in the text, in order, and return the offsets of those that are there.
---@param closers string
---@param text string
---@return integer[]
local function align(closers, text)
  local offsets = {}
  for closer in closers:gmatch(".") do
    local offset = text:find(closer, (offsets[#offsets] or 0) + 1, true)
    if not offset then
      break
    end
    table.insert(offsets, offset)
  end
  return offsets
end

---Return what is left of the suggestion, if all that was typed since is its beginning.
---A plugin may have added closers after the cursor meanwhile, or stepped over some.
---@return mezzo.Suggestion?
function M.remaining()
  local offer = M.offer
  local row, before, after = cursor()
  local whole = offer and offer.suggestions[offer.index]
  if
    not offer
    or not whole
    or offer.buffer ~= vim.api.nvim_get_current_buf()
    or row < offer.row
  then
    return nil
  end
  local lines = vim.api.nvim_buf_get_lines(0, offer.row, row, true)
  table.insert(lines, before)
  local typed, target = table.concat(lines, "\n"), offer.before .. whole.text
  local kept = offer.after:sub(whole.replaces + 1)
  local along = #typed >= #offer.before and #typed < #target - whole.after_cursor
  if not along or not vim.startswith(target, typed) or not vim.endswith(after, kept) then
    return nil
  end
  local text, closers = target:sub(#typed + 1), after:sub(1, #after - #kept)
  if closers:match("^[])}\"'`]*$") and #align(closers, text) == #closers and text ~= closers then
    return { text = text, replaces = #closers, after_cursor = whole.after_cursor }
  end
end

function M.draw()
  local offer, left = M.offer, M.remaining()
  if not offer or not left then
    return M.clear()
  end
  vim.api.nvim_buf_clear_namespace(0, namespace, 0, -1)
  local row, before, after = cursor()
  -- The closers that are there already stay in view, with the ghost text around them.
  local offsets, start = align(after:sub(1, left.replaces), left.text), 1
  table.insert(offsets, #left.text + 1)
  for index, offset in ipairs(offsets) do
    local lines = vim.tbl_map(function(line)
      return { { line, "MezzoGhost" } }
    end, vim.split(left.text:sub(start, offset - 1), "\n", { plain = true }))
    if index == #offsets and #offer.suggestions > 1 and #after == left.replaces then
      local count = ("  (%d/%d)"):format(offer.index, #offer.suggestions)
      table.insert(lines[#lines], { count, "NonText" })
    end
    vim.api.nvim_buf_set_extmark(0, namespace, row, #before + index - 1, {
      virt_text = table.remove(lines, 1),
      virt_text_pos = "inline",
      virt_lines = lines,
      hl_mode = "combine",
    })
    start = offset + 1
  end
  require("mezzo.next_edit").draw()
  keys.hold("ghost", offer.buffer, keys.for_ghost_text())
end

function M.clear()
  if M.offer and vim.api.nvim_buf_is_valid(M.offer.buffer) then
    vim.api.nvim_buf_clear_namespace(M.offer.buffer, namespace, 0, -1)
  end
  M.offer = nil
  keys.release("ghost")
end

---Insert the part of the ghost text that a pattern matches.
---@param pattern string
---@return boolean accepted
function M.accept(pattern)
  local left = M.remaining()
  local typed = left and left.text:sub(1, #left.text - left.after_cursor)
  local part = typed and typed:match(pattern)
  if not left or not part or part == "" then
    return false
  end
  local row, before, after = cursor()
  local text = part == typed and left.text or part
  local replaces = #align(after:sub(1, left.replaces), text)
  local lines = vim.split(text, "\n", { plain = true })
  vim.api.nvim_buf_set_text(0, row, #before, row, #before + replaces, lines)
  local column = (#lines == 1 and #before or 0) + #lines[#lines] - (#text - #part)
  vim.api.nvim_win_set_cursor(0, { row + #lines, column })
  M.draw()
  return true
end

return M
