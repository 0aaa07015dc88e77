-- Chooses the replica for a request, so that an engine finds the start of the prompt in its cache.
-- A conversation goes back to the replica that served it last. Any other request is hashed by its first bytes.
local fleet = require("fleet")

local BEGINNING_BYTES, ENDING_BYTES = 128, 512
-- A replica with more than this many times its share of the open requests is passed over.
local MOST_LOAD = 1.4
local MOST_CONVERSATIONS = 100000

-- By conversation, its replica. When the newer table is full, the older table is dropped.
local newer, older, count = {}, {}, 0
local turn = 0

local balancing = {}

-- The last steps of SplitMix64, which makes numbers that are alike look unrelated.
local function mixed(number)
  number = (number ~ (number >> 30)) * 0xBF58476D1CE4E5B9
  number = (number ~ (number >> 27)) * 0x94D049BB133111EB
  return number ~ (number >> 31)
end

-- Gives `asked` a number for its first bytes, and another number for its conversation.
-- A request shorter than a block of the cache has no beginning, since the cache cannot help it.
function balancing.mark(converters, body, asked)
  local start, whole = "", {}
  for index, place in ipairs(asked.opening) do
    local first, last = place.first, place.last
    local own_start = body:slice(first, math.min(last, first + BEGINNING_BYTES))
    start = #start < BEGINNING_BYTES and start .. own_start or start
    whole[index] = own_start .. (last - first) .. body:slice(math.max(first, last - ENDING_BYTES), last)
  end
  asked.beginning = #start >= BEGINNING_BYTES and converters:xxh64(start:sub(1, BEGINNING_BYTES)) or nil
  asked.conversation = whole[1] and converters:xxh64(table.concat(whole))
end

function balancing.remember(conversation, replica)
  if count >= MOST_CONVERSATIONS then
    newer, older, count = {}, newer, 0
  end
  count = count + (newer[conversation] and 0 or 1)
  newer[conversation] = replica
end

local function last_replica(asked)
  return asked.conversation and (newer[asked.conversation] or older[asked.conversation])
end

local function kept(candidates, stays)
  local found = {}
  for _, replica in ipairs(candidates) do
    found[#found + 1] = stays(replica) and replica or nil
  end
  return found
end

-- Returns the service whose `traffic` takes the request, or nil for the services that share the rest.
-- The conversation decides, so it stays on its side through reloads and on every gateway host. An opening that comes
-- again is another conversation, and must not follow the first, or a common question would all go to one side.
local function side_of(model, asked)
  local is_known = asked.conversation and (asked.goes_on or not last_replica(asked))
  local lot, seen = is_known and (mixed(asked.conversation) >> 11) / (1 << 53) or math.random(), {}
  for _, pool in ipairs(model.pools) do
    if fleet.traffic[pool.service] and not seen[pool.service] then
      lot, seen[pool.service] = lot - fleet.traffic[pool.service], true
      if lot < 0 then
        return pool.service
      end
    end
  end
end

local function on_its_side(model, asked, candidates)
  local side = side_of(model, asked)
  local own = kept(candidates, function(replica)
    local service = replica.pool.service
    return service == side or not side and not fleet.traffic[service]
  end)
  return own[1] and own or candidates
end

-- Returns the replicas that a request may go to. A service with `traffic: 0%` gets only what names it.
function balancing.eligible(model, serving)
  if not model.has_several_services then
    return serving
  end
  return kept(serving, function(replica)
    return fleet.traffic[replica.pool.service] ~= 0
  end)
end

local function least_busy(candidates)
  turn = turn + 1
  local best
  for offset = 1, #candidates do
    local replica = candidates[(turn + offset) % #candidates + 1]
    best = (not best or replica.open < best.open) and replica or best
  end
  return best
end

-- Each replica draws a number for the beginning, and the highest wins. So only the beginnings of a replica that
-- leaves go elsewhere.
local function by_beginning(candidates, beginning, most_open)
  local best, best_draw
  for _, replica in ipairs(candidates) do
    local draw = mixed(beginning ~ mixed(replica.seed))
    if replica.open < most_open and (not best or draw > best_draw) then
      best, best_draw = replica, draw
    end
  end
  return best
end

-- Returns the best of the candidates, or nil if there is none.
function balancing.choose(model, asked, candidates)
  if model.has_several_services and next(fleet.traffic) then
    candidates = on_its_side(model, asked, candidates)
  end
  if #candidates < 2 then
    return candidates[1]
  end
  local open, has_affinity, last, is_last_there = 0, true, last_replica(asked), false
  for _, replica in ipairs(candidates) do
    open, has_affinity = open + replica.open, has_affinity and replica.pool.has_affinity
    is_last_there = is_last_there or replica == last
  end
  local most_open = math.ceil((open + 1) * MOST_LOAD / #candidates)
  if is_last_there and last.pool.has_affinity and (asked.goes_on or asked.beginning) and last.open < most_open then
    return last
  end
  return has_affinity and asked.beginning and by_beginning(candidates, asked.beginning, most_open)
    or least_busy(candidates)
end

function balancing.without(candidates, tried)
  return kept(candidates, function(replica)
    return not tried[replica]
  end)
end

return balancing
