-- A team's limits on requests, and the bound on the bodies in memory. A refusal is a message, and the seconds to wait.
local ledger = require("ledger")

local MINUTE = 60
-- A team may take half of the room that the other teams leave, so that it can never keep them out.
local ROOM_FOR_BODIES = 1024 * 1024 * 1024

local open = ledger.book("open", { save_seconds = 0, is_fleeting = true })
-- By the second and the team, the requests that have begun.
local recent = ledger.book("recent", { save_seconds = 0 })
local all_bodies = 0

local limits = {}

-- The sum is kept for a second, since adding up sixty numbers would be the largest cost of a request.
local function last_minute(team, now)
  local minute = team.minute
  if not minute or minute.second ~= now or minute.readings ~= ledger.readings then
    minute = { second = now, readings = ledger.readings, key = now .. " " .. team.word, count = 0 }
    for second = now - MINUTE + 1, now do
      minute.count = minute.count + recent:get(second .. " " .. team.word)
    end
    team.minute = minute
  end
  return minute
end

local function seconds_until_allowed(team, now)
  local count = 0
  for second = now, now - MINUTE + 1, -1 do
    count = count + recent:get(second .. " " .. team.word)
    if count >= team.requests_per_minute then
      return second + MINUTE - now
    end
  end
end

function limits.open_requests(team)
  return open:get(team.word)
end

-- Takes a place for the request, or returns a refusal.
function limits.take(request)
  local team, now = request.team, math.floor(request.began)
  if team.max_concurrent and open:get(team.word) >= team.max_concurrent then
    open:refresh() -- An older worker may have ended a request just now.
    if open:get(team.word) >= team.max_concurrent then
      return ("This team may have %d requests open at a time."):format(team.max_concurrent), 1
    end
  end
  if team.requests_per_minute then
    local minute = last_minute(team, now)
    if minute.count >= team.requests_per_minute then
      local message = ("This team may send %d requests a minute."):format(team.requests_per_minute)
      return message, seconds_until_allowed(team, now)
    end
    minute.count, request.minute_key = minute.count + 1, minute.key
    recent:add(minute.key, 1)
    recent:save_soon(request.began)
  end
  request.has_place = true
  open:add(team.word, 1)
  if team.max_concurrent then
    open:save_soon(request.began)
  end
end

local function room_of(team)
  return (ROOM_FOR_BODIES - (all_bodies - (team.bodies or 0))) // 2
end

-- Changes how much memory the request's body has. Returns false if there is no room for that.
function limits.hold_body(request, bytes)
  local team, more = request.team, bytes - (request.held_bytes or 0)
  if more > 0 and (team.bodies or 0) + more > room_of(team) then
    return false
  end
  team.bodies, all_bodies, request.held_bytes = (team.bodies or 0) + more, all_bodies + more, bytes
  return true
end

-- Whether a body that has been sent may stay in memory for another try.
function limits.has_spare_room(team)
  return (team.bodies or 0) < room_of(team) // 2
end

-- A request that got nothing from an engine does not count against the minute's limit.
function limits.release(request, was_served)
  if request.held_bytes then
    limits.hold_body(request, 0)
  end
  if request.minute_key and not was_served and recent.own[request.minute_key] then
    recent:add(request.minute_key, -1)
    request.team.minute = nil
  end
  if request.has_place then
    open:add(request.team.word, -1)
  end
  request.minute_key, request.has_place = nil, false
end

ledger.every(10, function(now)
  recent:forget(function(key)
    return tonumber(key:match("^%d+")) < now - MINUTE
  end)
end)

return limits
