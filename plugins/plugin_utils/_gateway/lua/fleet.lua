-- The teams, models, pools and replicas, from the tables beside the configuration.
-- A line has a kind and its fields. Tabs separate them, and each is percent-encoded.
local fleet = {
  teams = {},
  -- By the SHA-256 of a key, its team. `anyone` is the team of clients without a key, where none is asked for.
  keys = {},
  anyone = nil,
  -- By the name that clients use: the pools that serve it, and by pool the name that its engines know.
  models = {},
  -- At a service's gateway, the model that gets every request, whatever its body names.
  only_model = nil,
  pools = {},
  -- By the name of its server in HAProxy.
  replicas = {},
  -- By service, its part of its model's requests, from 0 to 1.
  traffic = {},
}

function fleet.decoded(text)
  return (text:gsub("%%(%x%x)", function(digits)
    return string.char(tonumber(digits, 16))
  end))
end

function fleet.encoded(text)
  return (text:gsub("[^%w_.-]", function(sign)
    return ("%%%02X"):format(sign:byte())
  end))
end

local function offer(name, pool, engines_name)
  local model = fleet.models[name] or { name = name, pools = {}, engines_names = {} }
  fleet.models[name] = model
  if not model.engines_names[pool] then
    table.insert(model.pools, pool)
    model.has_several_services = model.has_several_services or pool.service ~= model.pools[1].service
    model.engines_names[pool] = engines_name
  end
end

local readers, pools_by_backend, team = {}, {}, nil

function readers.directory(path)
  fleet.directory = path
end

function readers.keys(changed, removed, fingerprint)
  fleet.keys_changed, fleet.key_removed, fleet.keys_fingerprint = changed, tonumber(removed), fingerprint
end

function readers.pool(backend, service, affinity, served_name, ...)
  local pool = { backend = backend, service = service, has_affinity = affinity == "True", served_name = served_name }
  pool.replicas, pools_by_backend[backend] = {}, pool
  table.insert(fleet.pools, pool)
  for _, name in ipairs({ served_name, ... }) do
    offer(name, pool, name)
  end
end

function readers.replica(backend, name, seed, launcher_address, launcher_port)
  local replica = { pool = pools_by_backend[backend], name = name, seed = tonumber(seed), open = 0 }
  replica.launcher = { address = launcher_address, port = tonumber(launcher_port) }
  table.insert(replica.pool.replicas, replica)
  fleet.replicas[name] = replica
end

function readers.traffic(service, percent)
  fleet.traffic[service] = tonumber(percent) / 100
end

function readers.name(name, service)
  for _, pool in ipairs(fleet.pools) do
    if pool.service == service then
      offer(name, pool, pool.served_name)
    end
  end
end

function readers.only(name)
  fleet.models = {}
  for _, pool in ipairs(fleet.pools) do
    offer(name, pool, name)
  end
  fleet.only_model = fleet.models[name]
end

-- The lines that follow belong to this team.
function readers.team(name, max_concurrent, requests_per_minute, tokens_per_day, tokens_per_month)
  team = {
    name = name,
    word = fleet.encoded(name),
    max_concurrent = tonumber(max_concurrent),
    requests_per_minute = tonumber(requests_per_minute),
    tokens_per_day = tonumber(tokens_per_day),
    tokens_per_month = tonumber(tokens_per_month),
  }
  table.insert(fleet.teams, team)
end

function readers.key(digest)
  fleet.keys[digest] = team
end

function readers.anyone()
  fleet.anyone = team
end

function readers.unbilled()
  team.is_unbilled = true
end

function readers.models(...)
  team.models = {}
  for _, name in ipairs({ ... }) do
    team.models[name] = true
  end
end

for _, path in ipairs({ "pools.tsv", "servers.tsv", "names.tsv", "teams.tsv" }) do
  for line in io.lines(path) do
    local fields = {}
    for field in (line .. "\t"):gmatch("([^\t]*)\t") do
      fields[#fields + 1] = fleet.decoded(field)
    end
    readers[fields[1]](table.unpack(fields, 2))
  end
end

-- Returns nil if the model is unknown, or the team may not use it.
function fleet.model_for(own_team, name)
  return (not own_team.models or own_team.models[name]) and fleet.models[name] or nil
end

return fleet
