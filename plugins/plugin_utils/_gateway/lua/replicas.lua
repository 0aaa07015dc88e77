-- Which replicas may get requests. HAProxy's checks ask each launcher; this file adds what those checks cannot see.
local fleet, ledger = require("fleet"), require("ledger")

-- Asking HAProxy for every request would cost more than all the rest of the choice.
local STATE_SECONDS = 0.02
-- HAProxy's first check of a replica has passed or failed by then.
local FIRST_CHECK_SECONDS = 4
-- After a reload, the replica that holds a request's cache or response may answer its check a moment after another.
-- A host that is down never answers, so this wait is short.
local LATE_CHECK_SECONDS = 0.5
local FAILURES_IN_A_ROW = 3
-- A failing replica gets another chance after this time, which doubles while it goes on failing.
local SHORTEST_REST_SECONDS, LONGEST_REST_SECONDS = 2, 30
local CHECK_SECONDS = 3
-- An engine that ends, or a host that is gone, closes its connections before this, and HAProxy then tries another
-- replica. HAProxy cannot retry a request whose connection we cut, so we wait that long first.
local HUNG_SECONDS = 5

local replicas = {}
-- When this worker was first asked for replicas.
local started

local function server_of(replica)
  replica.server = replica.server or core.backends[replica.pool.backend].servers[replica.name]
  return replica.server
end

-- After a reload HAProxy takes every server to be up until its first check ends, so only a check that passed counts.
local function is_up(fetches, replica)
  if not replica.is_checked then
    local stats = server_of(replica):get_stats()
    replica.is_checked = (stats.check_status or ""):find("L7OK") or stats.status:find("^DOWN")
  end
  -- HAProxy writes into a server's name when it reads it, so each call needs a new string.
  local answer = replica.is_checked and fetches:srv_is_up(replica.pool.backend .. "/" .. replica.name)
  return answer == 1 or answer == true
end

local function refresh(fetches, pool, now)
  pool.refreshed, pool.up, pool.well, pool.is_unchecked = now, {}, {}, false
  for _, replica in ipairs(pool.replicas) do
    if replica.rests_until and now >= replica.rests_until then
      replica.rests_until = nil
      server_of(replica):set_ready()
    end
    replica.is_up = is_up(fetches, replica)
    pool.is_unchecked = pool.is_unchecked or not replica.is_checked
    if replica.is_up then
      table.insert(pool.up, replica)
      pool.well[#pool.well + 1] = not replica.rests_until and replica or nil
    end
  end
end

-- Returns the replicas in the list `which` of all the model's pools: those that are `up`, or also `well` (not resting).
local function gathered(model, which)
  if #model.pools == 1 then
    return model.pools[1][which]
  end
  local found = {}
  for _, pool in ipairs(model.pools) do
    table.move(pool[which], 1, #pool[which], #found + 1, found)
  end
  return found
end

-- Returns the replicas that may get the model's requests. Failing replicas are returned only if there is no other.
function replicas.serving(fetches, model, now)
  local is_unchecked = false
  for _, pool in ipairs(model.pools) do
    if pool.is_unchecked or math.abs(now - (pool.refreshed or 0)) > STATE_SECONDS then
      refresh(fetches, pool, now)
    end
    is_unchecked = is_unchecked or pool.is_unchecked
  end
  local well = gathered(model, "well")
  local found = well[1] and well or gathered(model, "up")
  started = started or now
  if is_unchecked and now - started < (found[1] and LATE_CHECK_SECONDS or FIRST_CHECK_SECONDS) then
    core.msleep(5)
    return replicas.serving(fetches, model, ledger.now())
  end
  return found
end

function replicas.note_success(replica)
  replica.failures, replica.rest_seconds = 0, nil
end

-- A request that fails everywhere is no replica's fault, so this is only for a request that another replica has
-- answered, or whose answer broke off.
function replicas.note_failure(replica, model, now)
  replica.failures = (replica.failures or 0) + 1
  if replica.rests_until or replica.failures < FAILURES_IN_A_ROW or #gathered(model, "well") < 2 then
    return
  end
  replica.rest_seconds = math.min((replica.rest_seconds or SHORTEST_REST_SECONDS / 2) * 2, LONGEST_REST_SECONDS)
  replica.rests_until, replica.pool.refreshed = now + replica.rest_seconds, 0
  -- Draining keeps HAProxy's own retries away from the replica too, and lets its open requests end.
  server_of(replica):set_drain()
  core.Warning(("%s fails requests, so it gets none for %.0f s."):format(replica.name, replica.rest_seconds))
end

-- For a request that ended before its answer did: whether the replica ended it, and not the client.
-- Lua cannot read how a stream has ended, but HAProxy's counters have just moved.
function replicas.broke_off(replica)
  local stats, before = server_of(replica):get_stats(), replica.aborts or { by_replica = 0, by_client = 0 }
  local now = { by_replica = stats.srv_abrt or 0, by_client = stats.cli_abrt or 0 }
  replica.aborts = now
  return replica.is_hung or now.by_replica > before.by_replica or now.by_client == before.by_client
end

local function launcher_serves(launcher)
  local socket = core.tcp()
  socket:settimeout(CHECK_SECONDS)
  local is_sent = socket:connect(launcher.address, launcher.port) and socket:send("GET / HTTP/1.0\r\n\r\n")
  local status_line = is_sent and socket:receive("*l")
  socket:close()
  return status_line and status_line:find("^HTTP/1.%d 200")
end

local function watch(replica)
  local last_good = ledger.now()
  while replica.open > 0 and not replica.is_hung do
    last_good = launcher_serves(replica.launcher) and ledger.now() or last_good
    replica.is_hung = ledger.now() - last_good > HUNG_SECONDS
    if replica.is_hung then
      server_of(replica):shut_sess()
    end
    core.msleep(500)
  end
  replica.is_watched, replica.is_hung = false, false
end

-- Requests at a hung replica would wait for hours, and keep their teams' places. An old worker runs no checks, so it
-- asks the launchers itself.
ledger.every(0.5, function()
  for _, replica in pairs(fleet.replicas) do
    local is_open = replica.open > 0 and not replica.is_watched
    if is_open and (ledger.is_stopping or server_of(replica):get_stats().status:find("^DOWN")) then
      replica.is_watched = true
      core.register_task(function()
        watch(replica)
      end)
    end
  end
end)

return replicas
