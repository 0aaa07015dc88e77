-- Whether this gateway has missed the removal of a key, as when its host was down during a deploy.
--
-- HAProxy's checks tell each other gateway host when our keys last changed. A host that has had a key removed since
-- then, and has other keys than we do, answers 409. This gateway then serves nothing until a deploy reaches it.
local fleet, ledger = require("fleet"), require("ledger")

local BEHIND, MARK = 409, "stale"
-- A deploy reaches the hosts at about the same time, but not in the same instant.
local GRACE_SECONDS = 10
-- A host that is down must not keep the first requests waiting for longer.
local FIRST_ANSWER_SECONDS = 1.5

local peers = { is_stale = false }
local began, has_asked, behind_since = nil, false, nil

-- The mark also tells keepalived and the next deploy, and it holds when the other host is gone.
local function become_stale()
  peers.is_stale = true
  ledger.write(MARK, fleet.keys_changed)
  core.Alert("Another gateway host has newer keys, so this one serves nothing until a deploy reaches it.")
end

local function read_checks(now)
  if not began then
    began, peers.is_stale = now, ledger.read(MARK) == fleet.keys_changed
    if not peers.is_stale then
      os.remove(fleet.directory .. "/" .. MARK)
    end
  end
  local backend, is_behind, have_all_answered = core.backends[".peers"], false, true
  for _, server in pairs(backend and backend.servers or {}) do
    local stats = server:get_stats()
    is_behind = is_behind or stats.check_code == BEHIND and (stats.check_status or ""):find("L7") ~= nil
    have_all_answered = have_all_answered and not (stats.check_status or ""):find("INI")
  end
  behind_since = is_behind and (behind_since or now) or nil
  if is_behind and not peers.is_stale and (not has_asked or now - behind_since > GRACE_SECONDS) then
    become_stale()
  end
  has_asked = has_asked or have_all_answered or now - began > FIRST_ANSWER_SECONDS
end

ledger.every(1, function(now)
  if not ledger.is_stopping then
    read_checks(now)
  end
end)

function peers.may_serve()
  while not has_asked do
    read_checks(ledger.now())
    if not has_asked then
      core.msleep(5)
    end
  end
  return not peers.is_stale
end

-- For the header of another host's check, returns the status to answer with.
function peers.judge(header)
  local changed, fingerprint = header:match("^(%d+)%-(%x+)$")
  local is_behind = changed and fingerprint ~= fleet.keys_fingerprint and tonumber(changed) < fleet.key_removed
  return is_behind and BEHIND or 200
end

return peers
