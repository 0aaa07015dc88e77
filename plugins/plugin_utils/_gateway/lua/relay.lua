-- Sends a request from Lua. It goes to the frontend `relayed` of the newest worker, which has the engines' keys and
-- certificates, and passes it to the replica that a header names.
local fleet = require("fleet")

local PIECE_BYTES = 64 * 1024
-- These describe one connection, and not the message.
local OF_A_CONNECTION = {}
for name in ("connection keep-alive te trailer transfer-encoding upgrade expect content-length"):gmatch("%S+") do
  OF_A_CONNECTION[name] = true
end

local Exchange = {}
Exchange.__index = Exchange

local relay = {}

-- `seconds` is the longest silence.
function relay.open(seconds)
  local socket = core.tcp()
  socket:settimeout(seconds)
  return setmetatable({ socket = socket }, Exchange)
end

function Exchange:close()
  if not self.is_closed then
    self.is_closed = true
    self.socket:close()
  end
end

-- `message` has the method, the target, the headers as HAProxy gives them, the body's parts, and its size.
-- `own_headers` are ours. Returns whether all was sent.
function Exchange:send(message, own_headers)
  local lines = { ("%s %s HTTP/1.1"):format(message.method, message.target), "content-length: " .. message.size }
  for name, values in pairs(message.headers) do
    local index = 0
    while values[index] and not OF_A_CONNECTION[name] and not name:find("^x%-ascend%-") do
      lines[#lines + 1], index = name .. ": " .. values[index], index + 1
    end
  end
  for name, value in pairs(own_headers) do
    lines[#lines + 1] = ("x-ascend-%s: %s"):format(name, value)
  end
  local is_sent = self.socket:connect("unix@" .. fleet.directory .. "/relayed.socket")
    and self.socket:send(table.concat(lines, "\r\n") .. "\r\nconnection: close\r\n\r\n")
  for _, part in ipairs(message.parts) do
    is_sent = is_sent and not self.is_closed and self.socket:send(part)
  end
  return is_sent
end

function Exchange:receive(what)
  return not self.is_closed and self.socket:receive(what) or nil
end

-- Returns the answer's status and its headers, as pairs. The status is nil if no answer came.
function Exchange:read_head()
  local status, headers = tonumber((self:receive("*l") or ""):match("^HTTP/1.%d (%d+)")), {}
  while status do
    local line = self:receive("*l")
    if line == "" then
      break
    end
    local name, value = (line or ""):match("^([^:]+):%s*(.*)$")
    if not name then
      return nil
    end
    name = name:lower()
    self.left = name == "content-length" and tonumber(value) or self.left
    self.is_chunked = self.is_chunked or name == "transfer-encoding"
    self.is_stream = self.is_stream or name == "content-type" and value:find("^text/event%-stream") ~= nil
    headers[#headers + 1] = not OF_A_CONNECTION[name] and { name, value } or nil
  end
  self.length = self.left
  if status and status < 200 then
    return self:read_head()
  end
  return status, headers
end

function Exchange:read_chunk()
  local size = tonumber((self:receive("*l") or ""):match("^%x+") or "", 16)
  if size == 0 then
    return ""
  end
  local chunk = size and self:receive(size + 2)
  return chunk and #chunk == size + 2 and chunk:sub(1, size) or nil
end

-- Returns the next piece of the answer, "" at its end, or nil if it broke off.
function Exchange:read_piece()
  if self.is_chunked then
    return self:read_chunk()
  elseif self.left == 0 then
    return ""
  elseif self.left then
    local piece = self:receive(math.min(self.left, PIECE_BYTES))
    self.left = self.left - #(piece or "")
    return piece ~= "" and piece or nil
  elseif self.is_stream then -- An answer with no length ends with its connection.
    local line = self:receive("*l")
    return line and line .. "\n" or ""
  end
  self.left = 0
  return self:receive("*a")
end

-- Returns the text of a short answer, or nil unless its status is 200.
function relay.get(target, own_headers, seconds)
  local exchange, pieces = relay.open(seconds), {}
  local headers = { host = { [0] = "localhost" } }
  exchange:send({ method = "GET", target = target, headers = headers, parts = {}, size = 0 }, own_headers)
  local piece = exchange:read_head() == 200 and exchange:read_piece()
  while piece and piece ~= "" do
    pieces[#pieces + 1], piece = piece, exchange:read_piece()
  end
  exchange:close()
  return piece and table.concat(pieces) or nil
end

return relay
