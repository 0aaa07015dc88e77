-- The requests that are open, and the filter that follows each of them to its end, however it ends.
local balancing, fleet, ledger, limits = require("balancing"), require("fleet"), require("ledger"), require("limits")
local meter, metrics, replicas = require("meter"), require("metrics"), require("replicas")
local responses, usage = require("responses"), require("usage")

-- 499 is the usual code for a client that has left before the answer.
local CLIENT_LEFT, REPLICA_FAILED = 499, 502
-- Lua would let many large bodies pile up before it frees them, and frees nothing while it is idle.
local COLLECT_AFTER_BYTES, COLLECT_SECONDS = 64 * 1024 * 1024, 5

local NONE = {}

-- The open requests, by the number in txn.number, since the rules, the services and the log share nothing else.
local open, last_number, uncollected_bytes = {}, 0, 0

local requests = {}

-- HAProxy counts Lua's instructions in order to interrupt it, which we never want, and counting doubles their cost.
-- It begins anew with each call of Lua.
local stop_counting_instructions = debug.sethook

-- The fields that nearly every request gets are named at once, since a table that grows is copied again and again.
function requests.begin(txn)
  stop_counting_instructions()
  local request = {
    began = ledger.now(),
    -- From its headers. `is_use` says whether it runs a model, and so is billed.
    team = nil, has_key = nil, path = nil, is_use = nil, length = nil,
    -- What it holds of its team's limits.
    has_place = nil, minute_key = nil,
    -- From its body: what json_body or form_body has found, and where the request may go.
    asked = nil, model = nil, makes_response = nil, candidates = nil, replica = nil,
    -- From its answer. `reading` is the meter's state, and `keys` name its series in the metrics.
    follower = nil, has_answer = nil, reading = nil, first_byte = nil, is_whole = nil, has_ended = nil, keys = nil,
    booked_input = 0, booked_output = 0,
  }
  last_number = last_number + 1
  open[last_number] = request
  txn:set_var("txn.number", last_number)
  return request
end

-- Returns the request of a transaction or an applet.
function requests.of(owner)
  return open[owner:get_var("txn.number")]
end

function requests.move_to(request, replica)
  if request.replica then
    request.replica.open = request.replica.open - 1
  end
  request.replica, replica.open = replica, replica.open + 1
end

local function collect_bodies()
  if uncollected_bytes > 0 then
    uncollected_bytes = 0
    collectgarbage()
  end
end

ledger.every(COLLECT_SECONDS, collect_bodies)

-- For parts of a body that are no longer needed.
function requests.note_garbage(bytes)
  uncollected_bytes = uncollected_bytes + bytes
  if uncollected_bytes > COLLECT_AFTER_BYTES then
    collect_bodies()
  end
end

function requests.drop_body(request)
  local bytes = request.held_bytes or 0
  request.body = nil
  limits.hold_body(request, 0)
  requests.note_garbage(bytes)
end

-- Books the tokens that are not booked yet. `ended` is 1 if the request is to be counted too, and else 0.
local function book(request, ended, input, output, now)
  local more_input, more_output = math.max(input - request.booked_input, 0), math.max(output - request.booked_output, 0)
  request.booked_input, request.booked_output = request.booked_input + more_input, request.booked_output + more_output
  usage.add(request.team, request.model, ended, more_input, more_output, now)
  metrics.add_tokens(request, more_input, more_output)
end

-- A long stream is booked as it goes, so that budgets see its tokens and a power cut loses few of its tokens.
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

-- A stream has its status long before its end, so the status alone would hide a replica that dies.
local function status_of(request, status)
  local replica = request.replica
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

local function finish(request, sent_status, is_stopping)
  local now, status, replica = ledger.now(), status_of(request, sent_status), request.replica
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
    if request.broke_off and (request.reading or sent_status == 200) then
      replicas.note_failure(replica, request.model, now)
    elseif request.is_whole and status < 400 then
      replicas.note_success(replica)
    end
  end
  if request.reading then
    book_answer(request, now)
  end
  metrics.count(request, status, now)
  -- The client's next request goes to the new worker, which must know that this request has ended.
  if is_stopping then
    ledger.save_all()
  end
  return status
end

function requests.begin_answer(request, status, is_stream, length)
  request.has_answer = true
  if status ~= 200 then
    request.is_whole = true -- An error has no tokens to count, so its end does not matter.
    return
  end
  for _, replica in ipairs(request.failed or NONE) do
    replicas.note_failure(replica, request.model, ledger.now())
  end
  if request.asked.conversation then
    balancing.remember(request.asked.conversation, request.replica)
  end
  -- The counts cannot be taken out of a stream that has stated its length.
  request.reading = meter.new(is_stream, is_stream and not length and request.wishes or nil)
end

local function note_response(request, piece)
  request.opening_text = (request.opening_text or "") .. piece:sub(1, 1024)
  request.new_response = responses.id_in(request.opening_text)
  request.makes_response = not request.new_response and #request.opening_text < 1024
  if request.new_response then -- The client may ask for the response before the answer ends.
    request.is_noted_as_counted = request.reading.is_stream or meter.told(request.reading) > 0
    responses.note(request.new_response, request, request.is_noted_as_counted)
  end
end

-- Returns what the client is to get of this piece, and what must come again with the next piece.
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

-- The filter reads the answer to a request that HAProxy sends itself, unless the answer is short. For each call of a
-- filter HAProxy builds twenty objects, which costs more than our work. So an instance has only the methods that its
-- request needs, and the rules put what it must know of the answer's headers into variables.
local Follow = { id = "follow", flags = filter.FLT_CFG_FL_HTX }
-- HAProxy makes a request's filter in the coroutine in which it later runs the request's actions.
local filters_by_coroutine = setmetatable({}, { __mode = "k" })

function Follow.new()
  local instance = { request = nil, http_payload = nil, bytes_left = nil, __filter = nil }
  filters_by_coroutine[coroutine.running()] = instance
  return instance
end

local function on_end(self, _, message)
  self.request.is_whole = self.request.is_whole or message:is_resp()
end

-- HAProxy may have tried another replica than we chose.
local function note_server(request, name)
  local answering = fleet.replicas[name]
  if answering and answering ~= request.replica then
    request.failed = { request.replica }
    requests.move_to(request, answering)
  end
end

local function on_answer_start(self, txn)
  local request = self.request
  note_server(request, txn:get_var("txn.server"))
  self.bytes_left = txn:get_var("txn.answer_bytes")
  requests.begin_answer(request, txn:get_var("txn.status"), txn:get_var("txn.is_stream") ~= nil, self.bytes_left)
  request.is_whole = request.is_whole or self.bytes_left == 0
  if not self.bytes_left then
    self.http_end = on_end
  end
end

-- Returns how many bytes may go on, or nil for all of them.
local function on_answer_piece(self, message, piece)
  local passing, held_back = requests.pass_answer(self.request, piece, not self.bytes_left and message:eom())
  if self.bytes_left then
    self.bytes_left = self.bytes_left - #piece
    self.request.is_whole = self.bytes_left <= 0
  elseif #passing + #held_back == 0 then
    message:remove()
  elseif #passing + #held_back ~= #piece then
    message:set(passing .. held_back)
  end
  return held_back ~= "" and #passing or nil
end

-- For an answer, HAProxy first calls this right after the headers, even if nothing else has come.
local function on_payload(self, txn, message)
  stop_counting_instructions()
  local request = self.request
  if not message:is_resp() then
    if request.new_body then
      message:set(request.new_body)
      request.new_body = nil
    end
    return
  end
  if not request.has_answer then
    on_answer_start(self, txn)
  end
  local piece = request.reading and message:body()
  local passing_bytes = piece and piece ~= "" and on_answer_piece(self, message, piece)
  if passing_bytes then -- HAProxy would take a returned nil for 0.
    return passing_bytes
  end
end

-- HAProxy calls only the kinds of methods that the class has.
Follow.http_payload, Follow.http_end = on_payload, on_end

-- For a request that HAProxy sends itself. The filter puts `request.new_body` in place if there is such a body.
function requests.follow(request, txn)
  local instance = filters_by_coroutine[coroutine.running()]
  instance.request, instance.http_payload, request.follower = request, on_payload, instance
  if request.new_body then
    filter.register_data_filter(instance, txn.req)
  end
  if request.makes_response then -- Its id must be noted before the client has it.
    filter.register_data_filter(instance, txn.res)
  end
end

core.register_action("read_answer", { "http-res" }, function(txn)
  local request = requests.of(txn)
  if request and request.follower then
    filter.register_data_filter(request.follower, txn.res)
  end
end)

local function read_short_answer(request, server, answer)
  note_server(request, server)
  requests.begin_answer(request, 200, false, #answer)
  requests.pass_answer(request, answer, true)
  request.is_whole = true
end

-- HAProxy runs this when it logs a request, which it does once, however the request has ended. It returns the status
-- for the log. A converter is far cheaper to call than a fetch, since it gets no transaction.
core.register_converters("finish", function(facts)
  stop_counting_instructions()
  local stopping, number, status, server, answer_at = facts:match("^(%d)/(%d*)/(%d*)/([^/]*)/()")
  number, status = tonumber(number), tonumber(status)
  local request = open[number]
  if request then
    open[number] = nil
    if request.follower and not request.has_answer and answer_at <= #facts then
      read_short_answer(request, server, facts:sub(answer_at))
    end
    status = finish(request, status, stopping == "1")
  end
  return tostring(status or CLIENT_LEFT)
end)

core.register_filter("follow", Follow, function(follow)
  return follow
end)

return requests
