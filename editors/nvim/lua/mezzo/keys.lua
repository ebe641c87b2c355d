-- Keys are mapped only while they are needed, so at other times they do exactly what they did.
local config = require("mezzo.config")

local M = {}

---@class mezzo.Key
---@field mode string
---@field key string|false
---@field action string A function of the module `mezzo`.
---@field before? table The mapping that it hides.

---@type { owner: string, buffer: integer, keys: mezzo.Key[] }?
local held

---@param owner string
---@param buffer integer
---@param keys mezzo.Key[]
function M.hold(owner, buffer, keys)
  if held and held.owner == owner and held.buffer == buffer then
    return
  end
  M.release(held and held.owner)
  held = { owner = owner, buffer = buffer, keys = {} }
  for _, each in ipairs(keys) do
    local key = each.key
    if key then
      each.before = vim.fn.maparg(key, each.mode, false, true)
      table.insert(held.keys, each)
      vim.keymap.set(each.mode, key, function()
        -- Keys typed ahead may have outdated what was shown.
        if not require("mezzo")[each.action]() then
          M.release(owner)
          vim.api.nvim_feedkeys(vim.keycode(key), "im", false)
        end
      end, { buffer = buffer, desc = "Mezzo: " .. each.action })
    end
  end
end

---@param owner string?
function M.release(owner)
  local was = held
  if not was or was.owner ~= owner then
    return
  end
  held = nil
  if not vim.api.nvim_buf_is_valid(was.buffer) then
    return
  end
  vim.api.nvim_buf_call(was.buffer, function()
    for _, each in ipairs(was.keys) do
      pcall(vim.keymap.del, each.mode, each.key, { buffer = was.buffer })
      if each.before.buffer == 1 then
        vim.fn.mapset(each.mode, false, each.before)
      end
    end
  end)
end

---Return the Insert-mode keys of ghost text.
---@return mezzo.Key[]
function M.for_ghost_text()
  local keys = {}
  for action, key in pairs(config.options.keys) do
    if action ~= "trigger" then
      table.insert(keys, { mode = "i", key = key, action = action })
    end
  end
  return keys
end

---Map the manual trigger in the current buffer, unless its key is taken.
function M.offer_trigger()
  local key = config.options.keys.trigger
  if key and vim.fn.maparg(key, "i") == "" then
    vim.keymap.set("i", key, "<Plug>(mezzo-trigger)", { buffer = true })
  end
end

return M
