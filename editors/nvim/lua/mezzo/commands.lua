-- The subcommands of :Mezzo.
local config = require("mezzo.config")
local server = require("mezzo.server")

local M = {}

---@param on? boolean Nil to toggle.
---@param language? string A filetype, or "." for the current one.
local function switch(on, language)
  local settings = assert(config.options.settings)
  if language then
    language = language == "." and vim.bo.filetype or language
    settings.languages = settings.languages or {}
    if on == nil then
      local was = vim.F.if_nil(settings.languages[language], settings.languages["*"])
      on = was == false
    end
    settings.languages[language] = on
  else
    on = vim.F.if_nil(on, settings.enabled == false)
    settings.enabled = on
  end
  require("mezzo.suggest").stop()
  require("mezzo.next_edit").clear()
  server.send_settings()
  vim.notify("Mezzo: " .. (on and "on" or "off") .. (language and " for " .. language or ""))
end

local function revise(_, command)
  require("mezzo.revise").command(command)
end

---@type table<string, fun(argument: string?, command: table)>
local subcommands = {
  status = function()
    vim.notify("Mezzo: " .. server.status.detail)
  end,
  toggle = function(language)
    switch(nil, language)
  end,
  enable = function(language)
    switch(true, language)
  end,
  disable = function(language)
    switch(false, language)
  end,
  install = function()
    require("mezzo.install").run(server.restart)
  end,
  restart = server.restart,
  rewrite = revise,
  repair = revise,
  fill = revise,
  cancel = require("mezzo.revise").cancel,
}

---@param command vim.api.keyset.create_user_command.command_args
function M.run(command)
  local subcommand = subcommands[command.fargs[1] or "status"]
  if not subcommand then
    local names = table.concat(M.complete("", ""), ", ")
    return vim.notify("Mezzo: the subcommands are " .. names, vim.log.levels.ERROR)
  end
  subcommand(command.fargs[2], command)
end

---@param lead string
---@param line string
---@return string[]
function M.complete(lead, line)
  local first = line:match("Mezzo%s+(%S+)%s")
  if first then
    local switches = { "toggle", "enable", "disable" }
    return vim.list_contains(switches, first) and vim.fn.getcompletion(lead, "filetype") or {}
  end
  local names = vim.tbl_filter(function(name)
    return vim.startswith(name, lead)
  end, vim.tbl_keys(subcommands))
  table.sort(names)
  return names
end

return M
