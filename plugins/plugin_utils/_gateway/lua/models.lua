-- The endpoint's /v1/models: the names that a team may use, each with the context length that its engines tell.
local fleet, json_body, ledger = require("fleet"), require("json_body"), require("ledger")
local relay, replicas = require("relay"), require("replicas")

local ASK_SECONDS = 2
-- An answer holds until the next reload, since every update brings a reload. A pool that gave no answer is asked again.
local AGAIN_SECONDS = 30

local models = {}

local function ask_pool(pool, now)
  if not pool.has_told and pool.up[1] and math.abs(now - (pool.asked or 0)) > AGAIN_SECONDS then
    local text = relay.get("/v1/models", { replica = pool.up[1].name, keyed = "yes" }, ASK_SECONDS)
    pool.asked, pool.has_told = now, text ~= nil
    pool.max_model_len = tonumber((text or ""):match('"max_model_len"%s*:%s*(%d+)'))
  end
end

-- A request may meet any of the model's pools, so the shortest context counts.
function models.described(fetches, model)
  local now, shortest = ledger.now(), nil
  replicas.serving(fetches, model, now)
  for _, pool in ipairs(model.pools) do
    ask_pool(pool, now)
    shortest = pool.max_model_len and math.min(pool.max_model_len, shortest or math.maxinteger) or shortest
  end
  local shape = '{"id": %s, "object": "model", "created": 0, "owned_by": "ascend"%s}'
  return shape:format(json_body.quoted(model.name), shortest and ', "max_model_len": ' .. shortest or "")
end

function models.listed(fetches, team)
  local entries = {}
  for name, model in pairs(fleet.models) do
    entries[#entries + 1] = fleet.model_for(team, name) and models.described(fetches, model)
  end
  table.sort(entries)
  return '{"object": "list", "data": [' .. table.concat(entries, ", ") .. "]}"
end

return models
