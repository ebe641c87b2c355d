local ghost = require("mezzo.ghost")
local next_edit = require("mezzo.next_edit")
local server = require("mezzo.server")
local suggest = require("mezzo.suggest")

local M = {}

local LETTER = "%w_\128-\255"

---Optional. It may be called again, and applies at once.
---@param options? mezzo.Options
function M.setup(options)
  require("mezzo.config").merge(options or {})
  server.send_settings()
end

---@return boolean accepted
function M.accept()
  return ghost.accept(".*") or next_edit.accept()
end

---@return boolean accepted
function M.accept_word()
  return ghost.accept("^%s*[" .. LETTER .. "]+") or ghost.accept("^%s*[^%s" .. LETTER .. "]+")
end

---@return boolean accepted
function M.accept_line()
  return ghost.accept("^\n*[^\n]+")
end

---@return boolean shown
function M.next()
  return suggest.cycle(1)
end

---@return boolean shown
function M.previous()
  return suggest.cycle(-1)
end

---@return boolean shown
function M.dismiss()
  local shown = ghost.remaining() ~= nil
  suggest.stop()
  return shown or next_edit.dismiss()
end

---Ask for the best whole fill and its alternatives.
function M.trigger()
  suggest.request(true)
  return true
end

---@return mezzo.Status
function M.status()
  return server.status
end

---A short text for 'statusline'.
---@return string
function M.statusline()
  local status = server.status
  local latency = status.state == "ready" and status.detail:match("last ([%d.]+ s)")
  local busy = suggest.waiting or require("mezzo.revise").pending
  return "Mezzo: " .. (busy and "thinking" or latency or status.state)
end

return M
