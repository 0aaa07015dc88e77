-- What the configuration calls. A request is admitted by its headers, routed by its body, and followed to its end.
--
-- Most requests fit HAProxy's buffer. Lua then only chooses the replica, and HAProxy sends the request and tries
-- another replica of the pool if the first fails. Other requests are relayed: Lua holds the body and does the trying.
package.path = "./?.lua"
local Body, balancing, fleet = require("body"), require("balancing"), require("fleet")
local json_body, ledger, limits = require("json_body"), require("ledger"), require("limits")
local metrics, models, relay = require("metrics"), require("models"), require("relay")
local peers, replicas, requests = require("peers"), require("replicas"), require("requests")
local routing, usage = require("routing"), require("usage")

local ERRORS = {
  [400] = { "invalid_request_error", "invalid_body" },
  [401] = { "authentication_error", "invalid_api_key" },
  [404] = { "invalid_request_error", "model_not_found" },
  [408] = { "invalid_request_error", "request_timeout" },
  [413] = { "invalid_request_error", "request_too_large" },
  [429] = { "rate_limit_error", "rate_limit_exceeded" },
  [502] = { "api_error", "replica_failed" },
  [503] = { "api_error", "no_replica" },
}
local LARGEST_BODY = 32 * 1024 * 1024
-- Larger than HAProxy's buffers, so that glibc gives the pieces back to the kernel and keeps the buffers.
local PIECE_BYTES = 512 * 1024
-- As in the configuration: what HAProxy waits for of a body and for how long, its tries, and the longest silence.
local BUFFERED_BYTES, UPLOAD_SECONDS, TRIES, ANSWER_SECONDS = 104 * 1024, 600, 3, 2 * 60 * 60
local RETRIED_STATUSES = { [500] = true, [502] = true, [503] = true, [504] = true }
local EXPORTER_SECONDS = 5

local NO_KEY = { status = 401, message = "A valid API key is needed, as a bearer token or in x-api-key." }
local STALE = { status = 503, code = "stale_gateway", message = "This gateway host has missed a change of keys." }
local TOO_LARGE = { status = 413, message = ("A body may have %d bytes at most."):format(LARGEST_BODY) }
local NO_ROOM = { status = 429, message = "This team has too many large requests open.", seconds = 1 }
local TOO_SLOW = { status = 408, message = "The request took too long to arrive." }
local NO_ANSWER = { status = 502, message = "The replica gave no valid answer." }

local function error_text(refusal)
  local kind, code = table.unpack(ERRORS[refusal.status])
  local shape = '{"error": {"message": %s, "type": "%s", "param": null, "code": "%s"}}'
  return shape:format(json_body.quoted(refusal.message), kind, refusal.code or code)
end

local function answer(txn, status, text, seconds)
  local headers = { ["content-type"] = { "application/json" }, ["retry-after"] = seconds and { seconds .. "" } }
  txn:done(txn:reply({ status = status, headers = headers, body = text }))
end

local function refuse(txn, refusal)
  answer(txn, refusal.status, error_text(refusal), refusal.seconds)
end

local function send_whole(applet, status, content_type, text)
  applet:set_status(status)
  applet:add_header("content-type", content_type)
  applet:add_header("content-length", #text)
  applet:start_response()
  applet:send(text)
end

core.register_action("health", { "http-req" }, function(txn)
  local keys_of_peer = txn.f:req_fhdr("x-ascend-keys")
  if keys_of_peer and keys_of_peer ~= "" then
    return answer(txn, peers.judge(keys_of_peer), "{}")
  elseif not peers.may_serve() then
    return refuse(txn, STALE)
  end
  for _, model in pairs(fleet.models) do
    if replicas.serving(txn.f, model, ledger.now())[1] then
      -- To a Prometheus that may not read the metrics, an empty page says that the gateway is up.
      return answer(txn, 200, txn.sf:url_param("format") == "prometheus" and "" or "{}")
    end
  end
  refuse(txn, { status = 503, message = "No replica serves." })
end)

-- A gateway also gives the figures of HAProxy's own exporter, or only the figure that the alerts need, if the
-- build has no exporter.
core.register_service("metrics", "http", function(applet)
  local text = metrics.text(applet.f)
  if fleet.only_model then
    local serving = #replicas.serving(applet.f, fleet.only_model, ledger.now())
    local exported = relay.get("/metrics", { exporter = "yes" }, EXPORTER_SECONDS)
    text = text .. (exported or ('haproxy_backend_active_servers{proxy="replicas"} %d\n'):format(serving))
  end
  send_whole(applet, 200, "text/plain; version=0.0.4; charset=utf-8", text)
end)

local function list_models(txn, request)
  local name = fleet.decoded(request.path:match("^/v1/models/(.+)") or "")
  local model = fleet.model_for(request.team, name)
  if name ~= "" and not model then
    return refuse(txn, routing.NO_MODEL)
  end
  answer(txn, 200, model and models.described(txn.f, model) or models.listed(txn.f, request.team))
end

-- Takes the request's place within its team's limits, or returns a refusal.
local function take_place(request)
  local message, seconds = usage.refusal(request.team, request.began)
  if message and request.is_use then
    return { status = 429, message = message, seconds = seconds, code = "insufficient_quota" }
  end
  message, seconds = limits.take(request)
  return message and { status = 429, message = message, seconds = seconds }
end

-- HAProxy's own retries stay within one pool, since another pool may take another key or name.
local function has_other_in_pool(request, chosen)
  for _, replica in ipairs(request.candidates) do
    if replica ~= chosen and replica.pool == chosen.pool then
      return true
    end
  end
  return false
end

local function send_directly(txn, request, body, replica)
  local edits = routing.edits(request, replica.pool)
  if edits then
    request.new_body = table.concat((body:edited(edits)))
    if request.length then
      txn.http:req_set_header("content-length", tostring(#request.new_body))
    end
  end
  requests.move_to(request, replica)
  requests.follow(request, txn)
  txn:set_var("txn.server", replica.name)
  txn:set_var("txn.pool", replica.pool.backend)
end

local function route(txn, request, now)
  local text = txn.f:req_body() or ""
  -- HAProxy has waited for the end of a body in chunks, unless the body and the headers have filled the buffer.
  local is_whole = #text == request.length or not request.length and #text + #txn.f:req_hdrs() < BUFFERED_BYTES
  -- A gateway passes on unread what may be too large to hold.
  if not is_whole and not (fleet.only_model and (request.length or math.huge) > LARGEST_BODY) then
    return txn:set_var("txn.is_relayed", 1)
  end
  local body = is_whole and Body.new({ text }) or nil
  local refusal = routing.decide(request, txn, body, now)
  txn:set_var("txn.model", request.model and request.model.name or "")
  if refusal then
    return refuse(txn, refusal)
  end
  local replica = balancing.choose(request.model, request.asked, request.candidates)
  local may_leave_pool = request.candidates[2] and (request.searches or not has_other_in_pool(request, replica))
  if body and may_leave_pool then
    -- The replica is busy from now on, since other requests may be routed before the relay begins.
    requests.move_to(request, replica)
    request.body = body
    return txn:set_var("txn.is_relayed", 1)
  end
  if replica == request.holder then
    txn:set_var("txn.is_only_choice", 1)
  end
  send_directly(txn, request, body, replica)
end

core.register_action("route", { "http-req" }, function(txn)
  route(txn, requests.of(txn), ledger.now())
end)

-- This action runs before the body is read, so a refused client costs little.
core.register_action("admit", { "http-req" }, function(txn)
  local request = requests.begin(txn)
  if not peers.may_serve() then
    return refuse(txn, STALE)
  end
  local with_key = fleet.keys[txn:get_var("txn.bearer")] or fleet.keys[txn:get_var("txn.api_key")]
  request.team, request.has_key = with_key or fleet.anyone, with_key ~= nil
  if not request.team then
    return refuse(txn, NO_KEY)
  end
  txn:set_var("txn.team", request.team.name)
  local path, kind = txn.f:path(), txn:get_var("txn.kind")
  request.path, request.is_use = path, kind == "inference" or kind == "form"
  if kind == "models" and not fleet.only_model then
    return list_models(txn, request)
  elseif kind == "response" then
    request.response_id = path:match("^/v1/responses/([^/]+)")
  elseif kind == "form" then -- If a client sends two content types, the engine must read the same as we do.
    request.content_type = txn.f:req_fhdr("content-type") or ""
    txn.http:req_set_header("content-type", request.content_type)
  end
  request.length = tonumber(txn.f:req_fhdr("content-length") or "")
  local refusal = not fleet.only_model and (request.length or 0) > LARGEST_BODY and TOO_LARGE or take_place(request)
  if refusal then
    return refuse(txn, refusal)
  end
  txn:set_var("txn.has_key", with_key and 1 or 0)
  if request.length == txn.f:req_body_len() then -- The body is here, which spares a second, costly call of Lua.
    route(txn, request, request.began)
  end
end)

-- Room is taken for what has arrived, and for a body that states its length all at once, so that of many large
-- bodies some are refused at the start and not all of them halfway.
local function receive_body(applet, request)
  local size, piece, is_first = 0, "", true
  request.body = { pieces = {} }
  repeat
    if not limits.hold_body(request, math.max(request.length or 0, size)) then
      return NO_ROOM
    end
    request.upload_deadline = ledger.now() + UPLOAD_SECONDS
    -- HAProxy may give less than is asked for, even before the end.
    local more = applet:receive(PIECE_BYTES - #piece)
    if request.is_late or request.has_ended then
      return TOO_SLOW
    end
    size, piece = size + #more, piece .. more
    requests.note_garbage(#piece) -- glibc cannot give the memory of small parts back once they have piled up.
    local is_last = size == request.length or more == "" and not is_first or size > LARGEST_BODY
    is_first = false
    if #piece == PIECE_BYTES or is_last then
      table.insert(request.body.pieces, piece)
      piece = ""
    end
  until is_last
  request.upload_deadline, request.body = nil, Body.new(request.body.pieces)
  return size > LARGEST_BODY and TOO_LARGE or nil
end

local function try_replica(applet, request, replica)
  local target = applet.qs ~= "" and applet.path .. "?" .. applet.qs or applet.path
  local message = { method = applet.method, target = target, headers = applet.headers }
  message.parts, message.size = request.body:edited(routing.edits(request, replica.pool) or {})
  requests.move_to(request, replica)
  request.exchange = relay.open(ANSWER_SECONDS)
  request.exchange:send(message, { replica = replica.name, keyed = request.has_key and "yes" or "no" })
  message.parts = nil
  if (request.held_bytes or 0) > 0 and not limits.has_spare_room(request.team) then
    requests.drop_body(request)
  end
  return request.exchange:read_head()
end

-- Returns the status and the headers of the first answer that is good, or else of the last.
local function try_replicas(applet, request)
  local tried, failed = {}, {}
  local replica = request.replica or balancing.choose(request.model, request.asked, request.candidates)
  request.failed = failed
  while true do
    local status, headers = try_replica(applet, request, replica)
    local has_failed = not status or RETRIED_STATUSES[status]
    tried[replica], failed[#failed + 1] = true, has_failed and replica or nil
    local goes_on = has_failed and #failed < TRIES or request.searches and status == 404
    local left = goes_on and request.body and not request.has_ended and balancing.without(request.candidates, tried)
    replica = left and balancing.choose(request.model, request.asked, left)
    if not replica then
      return status, headers
    end
    request.exchange:close()
  end
end

local function pass_on(applet, request, status, headers)
  local exchange = request.exchange
  applet:set_status(status)
  for _, header in ipairs(headers) do
    applet:add_header(header[1], header[2])
  end
  if exchange.length then
    applet:add_header("content-length", exchange.length)
  end
  requests.begin_answer(request, status, exchange.is_stream, exchange.length)
  applet:start_response()
  local held_back, piece = "", nil
  repeat
    piece = exchange:read_piece()
    local text = held_back .. (piece or "")
    if request.reading and text ~= "" then
      text, held_back = requests.pass_answer(request, text, not piece or piece == "")
    end
    if text ~= "" then
      applet:send(text)
    end
  until not piece or piece == ""
  request.is_whole, request.broke_off = piece ~= nil, not piece
  if request.broke_off and exchange.is_stream then -- Lua cannot cut the client's connection, so it sends an error.
    applet:send("\n\nevent: error\ndata: " .. error_text(NO_ANSWER) .. "\n\n")
  end
end

core.register_service("relay", "http", function(applet)
  local request = requests.of(applet)
  local refusal
  if not request.body then
    refusal = receive_body(applet, request) or routing.decide(request, applet, request.body, ledger.now())
  end
  if request.has_ended then
    return
  end
  applet:set_var("txn.model", request.model and request.model.name or "")
  local status, headers
  if not refusal then
    status, headers = try_replicas(applet, request)
    applet:set_var("txn.server", request.replica.name)
  end
  request.upload_deadline = nil
  requests.drop_body(request)
  if status then
    return pass_on(applet, request, status, headers)
  end
  refusal = refusal or NO_ANSWER
  limits.release(request, false) -- The request ends only when its client stops sending.
  if refusal.seconds then
    applet:add_header("retry-after", refusal.seconds)
  end
  send_whole(applet, refusal.status, "application/json", error_text(refusal))
end)
