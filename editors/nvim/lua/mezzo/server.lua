-- Starting the language server, and following its status.
local config = require("mezzo.config")
local install = require("mezzo.install")
local prompt = require("mezzo.prompt")

local M = {}

---@class mezzo.Status
---@field state "idle"|"loading"|"downloading"|"ready"|"off"|"error"
---@field detail string

---The status for the current buffer.
---@type mezzo.Status
M.status = { state = "idle", detail = "no file is open yet" }

---@type integer?
local client_id
---Why the server is not started again by itself.
---@type string?
local failure

---@param buffer? integer
---@return vim.lsp.Client?
function M.client(buffer)
  return client_id and vim.lsp.get_clients({ id = client_id, bufnr = buffer })[1]
end

function M.announce()
  vim.api.nvim_exec_autocmds("User", { pattern = "MezzoStatus", modeline = false })
  vim.cmd.redrawstatus()
end

---@param status mezzo.Status
local function set_status(status)
  local was = M.status
  M.status = status
  if not vim.deep_equal(was, status) then
    M.announce()
  end
  -- A short load is over before its status is fetched, so any state may come before "ready".
  if status.state == "ready" and was.state ~= "ready" then
    vim.api.nvim_exec_autocmds("User", { pattern = "MezzoReady", modeline = false })
  end
end

local function refresh()
  local buffer, client = vim.api.nvim_get_current_buf(), M.client(0)
  if client then
    ---@diagnostic disable-next-line: param-type-mismatch
    client:request("mezzo/status", { uri = vim.uri_from_bufnr(buffer) }, function(_, status)
      if status and buffer == vim.api.nvim_get_current_buf() then
        set_status(status)
      end
    end, buffer)
  end
end

---Show the server's question once the user is not typing, and send the answer back.
local function ask(_, params)
  local thread = coroutine.running()
  local titles = vim.tbl_map(function(action)
    return action.title
  end, params.actions)
  prompt.choose(params.message, titles, function(title)
    coroutine.resume(thread, title)
  end)
  local title = coroutine.yield()
  return title and { title = title } or vim.NIL
end

---Show a code action's result as a diff, where the server by itself would apply it.
local function revise(command, context)
  local client = assert(vim.lsp.get_client_by_id(context.client_id))
  require("mezzo.revise").run(client, context.bufnr, command.command, command.arguments[1])
end

local function settings()
  return { mezzo = next(config.options.settings) and config.options.settings or vim.empty_dict() }
end

---@param command string[]
---@return integer?
local function start(command)
  return vim.lsp.start({
    name = "mezzo",
    cmd = vim.list_extend(vim.deepcopy(command), { "lsp" }),
    cmd_cwd = vim.uv.os_homedir(),
    -- The server indexes its root, so a folder that merely is the working one must not be it.
    root_dir = vim.fs.root(0, ".git"),
    capabilities = {
      textDocument = { inlineCompletion = { dynamicRegistration = false } },
      experimental = { mezzoStatus = true },
    },
    -- These settings come from the user's own Lua, never from a project's files.
    init_options = { trustWorkspace = true },
    settings = settings(),
    handlers = { ["mezzo/statusChanged"] = refresh, ["window/showMessageRequest"] = ask },
    commands = { ["mezzo.rewrite"] = revise, ["mezzo.repair"] = revise, ["mezzo.fill"] = revise },
    on_attach = function(client)
      if vim.lsp.inline_completion then
        vim.lsp.inline_completion.enable(false, { client_id = client.id })
      end
      refresh()
    end,
    on_exit = vim.schedule_wrap(function(code, signal, id)
      if id == client_id then
        client_id = nil
        failure = ("the server ended (code %d, signal %d); run :Mezzo restart"):format(code, signal)
        set_status({ state = "error", detail = failure })
      end
    end),
  }, {
    reuse_client = function(client)
      return client.id == client_id
    end,
  })
end

---Serve the current buffer, if it holds a file.
function M.attach()
  if vim.bo.buftype ~= "" or vim.api.nvim_buf_get_name(0) == "" then
    return set_status({ state = "off", detail = "off in this buffer: it holds no named file" })
  end
  if M.client(0) then
    return refresh()
  end
  local command = install.command()
  if not command then
    set_status({ state = "error", detail = "the server is not installed; run :Mezzo install" })
    return install.offer(M.restart)
  end
  client_id = not failure and start(command) or nil
  if not client_id then
    failure = failure or "the server could not start; see :checkhealth mezzo"
    return set_status({ state = "error", detail = failure })
  end
  if not M.client(0) then
    set_status({ state = "loading", detail = "the server is starting" })
  end
  require("mezzo.keys").offer_trigger()
end

function M.send_settings()
  local client = client_id and vim.lsp.get_client_by_id(client_id)
  if client then
    client.settings = settings()
    if client.initialized then
      client:notify("workspace/didChangeConfiguration", { settings = client.settings })
    end
  end
end

function M.restart()
  local client = M.client()
  client_id, failure = nil, nil
  if client then
    client:stop()
  end
  M.attach()
end

return M
