-- A diff of a buffer against each alternative, in a window where one is accepted or none.
local M = {}

---@diagnostic disable-next-line: deprecated
local diff = vim.text.diff or vim.diff

---@param buffer integer
local function text_of(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n") .. "\n"
end

---@param buffer integer
---@param edits lsp.TextEdit[]
---@param encoding string
---@return string[]
local function diff_lines(buffer, edits, encoding)
  local copy = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(copy, 0, -1, true, vim.api.nvim_buf_get_lines(buffer, 0, -1, true))
  vim.lsp.util.apply_text_edits(vim.deepcopy(edits), copy, encoding)
  local text = diff(text_of(buffer), text_of(copy), { ctxlen = 2 }) --[[@as string]]
  vim.api.nvim_buf_delete(copy, { force = true })
  return vim.split(text, "\n", { trimempty = true })
end

---@param buffer integer
---@param result { alternatives: lsp.TextEdit[][], reasons: string[][] }
---@param encoding string
---@param title string
---@param accept fun(edits: lsp.TextEdit[])
function M.choose(buffer, result, encoding, title, accept)
  local alternatives, diffs = result.alternatives, {}
  for index, edits in ipairs(alternatives) do
    local reasons = vim.tbl_map(function(reason)
      return "# " .. reason:gsub("\n", " ")
    end, result.reasons[index])
    diffs[index] = vim.list_extend(reasons, diff_lines(buffer, edits, encoding))
  end
  local view, index = vim.api.nvim_create_buf(false, true), 1
  vim.bo[view].bufhidden = "wipe"
  vim.bo[view].syntax = "diff"
  local window = vim.api.nvim_open_win(view, true, {
    relative = "editor",
    row = 1,
    col = 2,
    width = math.max(20, vim.o.columns - 6),
    height = 1,
    style = "minimal",
    border = "rounded",
    footer = " Enter accept, Esc reject" .. (#diffs > 1 and ", Tab next " or " "),
  })

  local function show(step)
    index = (index + step - 1) % #diffs + 1
    vim.bo[view].modifiable = true
    vim.api.nvim_buf_set_lines(view, 0, -1, true, diffs[index])
    vim.bo[view].modifiable = false
    vim.api.nvim_win_set_config(window, {
      title = (" %s (%d/%d) "):format(title, index, #diffs),
      height = math.max(1, math.min(#diffs[index], vim.o.lines - 6)),
    })
  end
  local function close()
    vim.api.nvim_win_close(window, true)
  end
  local keys = {
    ["<CR>"] = function()
      close()
      accept(alternatives[index])
    end,
    ["<Esc>"] = close,
    q = close,
    ["<Tab>"] = function()
      show(1)
    end,
    ["<S-Tab>"] = function()
      show(-1)
    end,
  }
  for key, action in pairs(keys) do
    vim.keymap.set("n", key, action, { buffer = view, nowait = true })
  end
  show(0)
end

return M
