-- The requests that are open, and the filter that follows each of them to its end, however it ends.
local balancing, fleet, ledger, limits = require("balancing"), require("fleet"), require("ledger"), require("limits")
local meter, metrics, replicas = require("meter"), require("metrics"), require("replicas")
local responses, usage = require("responses"), require("usage")

-- 499 is the usual code for a client that has left before the answer.
local CLIENT_LEFT, REPLICA_FAILED = 499, 502
-- Lua would let many such bodies pile up before it frees them.
local COLLECT_AFTER_BYTES = 64 * 1024 * 1024

-- By the number in txn.number, since the rules, the services and the filter have nothing else in common.
local open, last_number, uncollected_bytes = {}, 0, 0

local requests = {}

function requests.begin(txn)
  local request = { began = ledger.now(), booked_input = 0, booked_output = 0 }
  last_number = last_number + 1
  open[last_number] = request
  txn:set_var("txn.number", last_number)
  return request
end

-- For a transaction or an applet.
function requests.of(owner)
  return open[owner:get_var("txn.number")]
end

function requests.move_to(request, replica)
  if request.replica then
    request.replica.open = request.replica.open - 1
  end
  request.replica, replica.open = replica, replica.open + 1
end

function requests.drop_body(request)
  uncollected_bytes, request.body = uncollected_bytes + (request.held_bytes or 0), nil
  limits.hold_body(request, 0)
  if uncollected_bytes > COLLECT_AFTER_BYTES then
    uncollected_bytes = 0
    collectgarbage()
  end
end

local function book(request, ended, input, output, now)
  local more_input, more_output = math.max(input - request.booked_input, 0), math.max(output - request.booked_output, 0)
  request.booked_input, request.booked_output = request.booked_input + more_input, request.booked_output + more_output
  usage.add(request.team, request.model, ended, more_input, more_output, now)
  metrics.add_tokens(request, more_input, more_output)
end

-- A long stream is booked as it goes, so that budgets see it and a power cut loses little of it.
ledger.every(1, function(now)
  for _, request in pairs(open) do
    if request.reading and request.reading.is_stream and request.is_use then
      local input, output = meter.told(request.reading)
      book(request, 0, input, output, now)
    end
    if request.upload_deadline and now > request.upload_deadline then
      request.is_late = true
      requests.drop_body(request)
      limits.release(request, false)
    end
  end
end)

local function book_answer(request, now)
  local input, output = meter.final(request.reading, request.asked.prompt_bytes)
  local is_late_count = request.uncounted_response and input > 0
  if request.is_use or is_late_count then
    book(request, request.is_use and 1 or 0, input, output, now)
  end
  if is_late_count or request.new_response and input > 0 and not request.is_noted_as_counted then
    responses.note(request.uncounted_response or request.new_response, request, true)
  end
end

-- A stream has its status long before its end, so that alone would hide a replica that dies.
local function status_of(request, txn)
  local status, replica = txn:get_var("txn.status"), request.replica
  if not replica or request.is_whole and not request.broke_off then
    return status or CLIENT_LEFT
  end
  local has_broken = replicas.broke_off(replica)
  local is_relayed = request.exchange or request.body
  request.broke_off = request.broke_off or has_broken and not is_relayed
  if status and status >= 500 then
    return status
  end
  return request.broke_off and REPLICA_FAILED or request.has_answer and status or CLIENT_LEFT
end

local function finish(request, txn)
  local now, status, replica = ledger.now(), status_of(request, txn), request.replica
  if request.exchange then
    request.exchange:close()
  end
  if request.held_bytes then
    requests.drop_body(request)
  end
  limits.release(request, replica and status ~= 404 and status < 500)
  request.has_ended = true
  if replica then
    replica.open = replica.open - 1
    if request.broke_off and request.reading then
      replicas.note_failure(replica, request.model, now)
    elseif request.is_whole and status < 400 then
      replicas.note_success(replica)
    end
  end
  if request.reading then
    book_answer(request, now)
  end
  metrics.count(request, status, now)
  -- The client's next request goes to the new worker, which must know of this one.
  local is_stopping = txn.f:stopping()
  if is_stopping == 1 or is_stopping == true then
    ledger.save_all()
  end
  return status
end

function requests.begin_answer(request, status, is_stream, length)
  request.has_answer = true
  if status ~= 200 then
    request.is_whole = true -- Nothing more is to be learnt from it.
    return
  end
  for _, replica in ipairs(request.failed or {}) do
    replicas.note_failure(replica, request.model, ledger.now())
  end
  if request.asked.conversation then
    balancing.remember(request.asked.conversation, request.replica)
  end
  -- A stream that has a length cannot be made shorter.
  request.reading = meter.new(is_stream, is_stream and not length and request.wishes or nil)
end

local function note_response(request, piece)
  request.opening_text = (request.opening_text or "") .. piece:sub(1, 1024)
  request.new_response = responses.id_in(request.opening_text)
  request.makes_response = not request.new_response and #request.opening_text < 1024
  if request.new_response then -- The client may ask for it before the answer ends.
    request.is_noted_as_counted = request.reading.is_stream or meter.told(request.reading) > 0
    responses.note(request.new_response, request, request.is_noted_as_counted)
  end
end

-- Returns what the client is to get of this piece, and what must come again with the next one.
function requests.pass_answer(request, piece, is_last)
  local reading = request.reading
  request.first_byte = request.first_byte or ledger.now()
  if reading.wishes then
    return meter.clean(reading, piece, is_last)
  end
  meter.read(reading, piece)
  if request.makes_response then
    note_response(request, piece)
  end
  return piece, ""
end

-- The filter for a request that HAProxy sends itself. Each call of a filter costs more than what it does, so an
-- instance has only the methods that it needs at the time. HAProxy looks them up anew for each call.
local Follow = { id = "follow", flags = filter.FLT_CFG_FL_HTX }
local just_routed

-- The request's filter is the next to be used, since HAProxy goes on from the rules with no other request between.
function requests.follow(request)
  just_routed = request
end

local function note_end(self, _, message)
  self.request.is_whole = self.request.is_whole or message:is_resp()
end

local function on_answer_piece(self, _, message)
  local request, piece = self.request, message:is_resp() and message:body()
  if not piece or piece == "" then
    return
  end
  local passing, held_back = requests.pass_answer(request, piece, message:eom())
  if self.left then
    self.left = self.left - #piece
    request.is_whole = self.left <= 0
  elseif #passing + #held_back == 0 then
    message:remove()
  elseif #passing + #held_back ~= #piece then
    message:set(passing .. held_back)
  end
  if held_back ~= "" then
    return #passing
  end
end

local function on_answer(self, txn, message)
  local request, fetches = self.request, txn.f
  local answering = fleet.replicas[fetches:srv_name() or ""]
  if answering and answering ~= request.replica then -- HAProxy has tried another replica.
    request.failed = { request.replica }
    requests.move_to(request, answering)
    txn:set_var("txn.server", answering.name)
  end
  local is_stream = (fetches:res_fhdr("content-type") or ""):find("^text/event%-stream") ~= nil
  self.left = tonumber(fetches:res_fhdr("content-length") or "")
  requests.begin_answer(request, fetches:status(), is_stream, self.left)
  request.is_whole = request.is_whole or self.left == 0
  if request.reading then
    self.http_payload, self.http_end = on_answer_piece, not self.left and note_end or nil
    filter.register_data_filter(self, message.channel)
  end
end

local function replace_body(self, _, message)
  if self.request.new_body then
    message:set(self.request.new_body)
    self.request.new_body = nil
  end
end

local function on_request(self, _, message)
  self.http_payload = replace_body
  filter.register_data_filter(self, message.channel)
end

-- HAProxy first looks for `http_headers` when it is about to send the request on.
local UNLINKED = {
  __index = function(self, name)
    if name == "http_headers" then
      local request = just_routed
      setmetatable(self, nil)
      just_routed, self.request, self.http_headers = nil, request, request and on_answer
      return request and request.new_body and on_request
    end
  end,
}

-- HAProxy calls only the kinds of methods that the class has.
Follow.http_headers, Follow.http_payload, Follow.http_end = on_answer, on_answer_piece, note_end

function Follow.new()
  return setmetatable({}, UNLINKED)
end

-- HAProxy asks for this when it logs a request, which it does once, however the request has ended.
core.register_fetches("finish", function(txn)
  local number = txn:get_var("txn.number")
  local request = open[number]
  if not request then
    return tostring(txn:get_var("txn.status") or CLIENT_LEFT)
  end
  open[number] = nil
  return tostring(finish(request, txn))
end)

core.register_filter("follow", Follow, function(follow)
  return follow
end)

return requests
