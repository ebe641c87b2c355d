if vim.g.loaded_mezzo then
  return
end
vim.g.loaded_mezzo = true
if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("Mezzo needs Neovim 0.11 or later", vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command("Mezzo", function(command)
  require("mezzo.commands").run(command)
end, {
  nargs = "*",
  range = true,
  desc = "Mezzo: rewrite, repair, fill, status, toggle, install, restart",
  complete = function(lead, line)
    return require("mezzo.commands").complete(lead, line)
  end,
})

local actions = { "accept", "accept_word", "accept_line", "next", "previous", "dismiss", "trigger" }
for _, action in ipairs(actions) do
  vim.keymap.set("i", ("<Plug>(mezzo-%s)"):format((action:gsub("_", "-"))), function()
    require("mezzo")[action]()
  end)
end

for _, action in ipairs({ "rewrite", "repair", "fill" }) do
  local keys = (":Mezzo %s<CR>"):format(action)
  vim.keymap.set({ "n", "x" }, ("<Plug>(mezzo-%s)"):format(action), keys, { silent = true })
end

local group = vim.api.nvim_create_augroup("mezzo", {})
local function on(events, module, name, pattern)
  vim.api.nvim_create_autocmd(events, {
    group = group,
    pattern = pattern,
    callback = function()
      require(module)[name]()
    end,
  })
end
on({ "BufEnter", "FileType", "BufFilePost", "BufWritePost" }, "mezzo.server", "attach")
on({ "InsertEnter", "TextChangedI", "CursorMovedI", "CompleteDone" }, "mezzo.suggest", "follow")
on({ "BufLeave", "CompleteChanged" }, "mezzo.suggest", "stop")
-- InsertLeave misses CTRL-C.
on("ModeChanged", "mezzo.suggest", "stop", "i*:[^i]*")
on("User", "mezzo.suggest", "ask_again", "MezzoReady")
on({ "TextChanged", "TextChangedI" }, "mezzo.next_edit", "follow")
on("ModeChanged", "mezzo.next_edit", "follow", "i*:n")
on({ "CursorMoved", "CursorMovedI", "WinScrolled", "ModeChanged" }, "mezzo.next_edit", "draw")

vim.api.nvim_set_hl(0, "MezzoGhost", { link = "Comment", default = true })
vim.api.nvim_set_hl(
  0,
  "MezzoRemoved",
  { strikethrough = true, fg = "#e06060", ctermfg = 9, default = true }
)
vim.api.nvim_set_hl(0, "MezzoHint", { link = "DiagnosticInfo", default = true })
if vim.v.vim_did_enter == 1 then
  vim.schedule(function()
    require("mezzo.server").attach()
  end)
end
