-- Reads what a request asks for, and decides which replicas may answer it and what they are sent.
-- A refusal is a table with the status and a message.
local balancing, fleet, form_body = require("balancing"), require("fleet"), require("form_body")
local json_body, meter = require("json_body"), require("meter")
local replicas, responses = require("replicas"), require("responses")

-- The streams of these routes have counts only on request.
local TAKES_STREAM_OPTIONS = { ["/v1/chat/completions"] = true, ["/v1/completions"] = true }
local RESPONSES = "/v1/responses"

local routing = {
  NO_MODEL = {
    status = 404,
    message = "This model does not exist, or this key may not use it. /v1/models lists those that it may use.",
  },
  NO_REPLICA = { status = 503, message = "No replica of this model serves." },
}
local NO_RESPONSE = {
  status = 404,
  code = "not_found",
  message = "This response does not exist, or is another team's.",
}

local function nothing_read()
  return { opening = {}, prompt_bytes = 0 }
end

-- A gateway needs nothing of a body, so it leaves the judgement of an unreadable body to the engine.
local function read(request, body)
  if not body or request.response_id then
    return nothing_read()
  end
  local is_read, asked = pcall((request.content_type and form_body or json_body).read, body, request.content_type)
  if fleet.only_model then
    return is_read and asked or nothing_read()
  elseif not is_read or not asked.model then
    return nil, { status = 400, message = is_read and "The body must name a model." or asked }
  end
  return asked
end

-- A response that another gateway host has passed is unknown here, so the replicas are asked in turn.
local function follow_response(request, id)
  local known = responses.find(id)
  if known and known.team_word ~= request.team.word then
    return NO_RESPONSE
  end
  request.holder, request.searches = known and known.replica, not (known and known.replica)
  if request.response_id and known then
    request.model = fleet.only_model or fleet.model_for(request.team, known.model)
    request.uncounted_response = not known.is_counted and id or nil
    return not request.model and NO_RESPONSE or nil
  end
end

local function all_models_of(team)
  local all, seen = { name = "", pools = {}, engines_names = {} }, {}
  for name, model in pairs(fleet.models) do
    for _, pool in ipairs(fleet.model_for(team, name) and model.pools or {}) do
      all.pools[#all.pools + 1], seen[pool] = not seen[pool] and pool or nil, true
    end
  end
  return all
end

-- Gives the request its model and its candidates, or returns a refusal. `owner` is a transaction or an applet.
function routing.decide(request, owner, body, now)
  local asked, refusal = read(request, body)
  if not asked then
    return refusal
  end
  request.asked, request.model = asked, fleet.only_model or fleet.model_for(request.team, asked.model or "")
  if not request.model and not request.response_id then
    return routing.NO_MODEL
  end
  request.makes_response = request.path == RESPONSES
  local id = request.response_id or request.makes_response and asked.response_id
  refusal = id and follow_response(request, id)
  if refusal then
    return refusal
  end
  request.model = request.model or all_models_of(request.team)
  balancing.mark(owner.c, body, asked)
  local serving = replicas.serving(owner.f, request.model, now)
  if request.holder and request.holder.is_up and request.model.engines_names[request.holder.pool] then
    request.candidates = { request.holder }
  else
    request.candidates = request.searches and serving or balancing.eligible(request.model, serving)
  end
  return not request.candidates[1] and routing.NO_REPLICA or nil
end

-- Returns the edits that the body needs for a replica of this pool, or nil.
function routing.edits(request, pool)
  local asked, edits = request.asked, nil
  local name = not fleet.only_model and asked.model and request.model.engines_names[pool]
  if name and name ~= asked.model then
    local place = asked.model_place
    edits = { { first = place.first, last = place.last, text = asked.is_form and name or json_body.quoted(name) } }
  end
  local options = asked.stream_options
  local has_counts = options and options.include_usage and options.continuous_usage_stats
  if asked.is_stream and TAKES_STREAM_OPTIONS[request.path] and not has_counts then
    edits, request.wishes = edits or {}, options or {}
    edits[#edits + 1] = options and { first = options.first, last = options.last, text = meter.ASK_FOR_COUNTS }
      or { first = asked.stream_end + 1, last = asked.stream_end, text = ',"stream_options":' .. meter.ASK_FOR_COUNTS }
  end
  return edits
end

return routing
