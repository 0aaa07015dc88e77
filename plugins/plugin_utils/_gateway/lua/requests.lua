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
  request.broke_off = request.broke_off or has_broken and not request.exchange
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

local function begin_answer(request, txn, filter_of_request, message)
  local status = txn.f:status()
  local answering = not request.exchange and fleet.replicas[txn.f:srv_name() or ""]
  if answering and answering ~= request.replica then -- HAProxy has tried another replica.
    request.failed = { request.replica }
    requests.move_to(request, answering)
  end
  if status ~= 200 then
    return
  end
  for _, replica in ipairs(request.failed or {}) do
    replicas.note_failure(replica, request.model, ledger.now())
  end
  if request.asked.conversation then
    balancing.remember(request.asked.conversation, request.replica)
  end
  local is_stream = (txn.f:res_fhdr("content-type") or ""):find("^text/event%-stream") ~= nil
  -- A stream that has a length cannot be made shorter.
  local may_change = is_stream and not txn.f:res_fhdr("content-length")
  request.reading = meter.new(is_stream, may_change and request.wishes or nil)
  filter.register_data_filter(filter_of_request, message.channel)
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

-- Returns how many bytes may go on, or nil for all.
local function pass_answer(request, message)
  local piece, reading = message:body(), request.reading
  if not piece or piece == "" then
    return nil
  end
  request.first_byte = request.first_byte or ledger.now()
  if not reading.wishes then
    meter.read(reading, piece)
    return request.makes_response and note_response(request, piece) or nil
  end
  local events, rest = meter.clean(reading, piece, message:eom())
  if #events + #rest == 0 then
    message:remove()
  elseif #events + #rest ~= #piece then
    message:set(events .. rest)
  end
  return rest ~= "" and #events or nil
end

local Follow = { id = "follow", flags = filter.FLT_CFG_FL_HTX }
Follow.__index = Follow

function Follow:new()
  return setmetatable({}, Follow)
end

function Follow:http_headers(txn, message)
  local request = self.request or requests.of(txn)
  self.request = request
  if not request then
    return
  elseif not message:is_resp() then
    if request.new_body then
      filter.register_data_filter(self, message.channel)
    end
  elseif request.replica then
    request.has_answer = true
    begin_answer(request, txn, self, message)
  end
end

function Follow:http_payload(_, message)
  local request = self.request
  if request.reading and message:is_resp() then
    local passing = pass_answer(request, message)
    if passing then
      return passing
    end
  elseif request.new_body then
    message:set(request.new_body)
    request.new_body = nil
  end
end

function Follow:http_end(_, message)
  if self.request and message:is_resp() then
    self.request.is_whole = true
  end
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
