-- What the proxy tells Prometheus. Labels hold only names from the inventory, so clients cannot add series.
local fleet, ledger, limits, replicas = require("fleet"), require("ledger"), require("limits"), require("replicas")
local peers = require("peers")

local PREFIX = "ascend_endpoint_"
local BOUNDS = { 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, math.huge }
local FAMILIES = {
  { "requests_total", "counter", "Requests that have ended, by the status of their answer." },
  { "errors_total", "counter", "Requests that were refused or have failed." },
  { "tokens_total", "counter", "Tokens of the requests and their answers." },
  { "request_seconds", "histogram", "Time until an answer was whole." },
  { "first_byte_seconds", "histogram", "Time until the first byte of an answer." },
  { "open_requests", "gauge", "Requests that are open now." },
  { "replicas", "gauge", "Replicas that serve a model." },
}

local totals = ledger.book("metrics", { save_seconds = 1 })
-- By team, model and service, the keys of their series. Making keys for each request would cost more than counting.
local known_keys = {}

local metrics = {}

local function label(name, value)
  return name .. '="' .. value:gsub('[\\"\n]', { ["\\"] = "\\\\", ['"'] = '\\"', ["\n"] = "\\n" }) .. '"'
end

-- The book has each time in one bucket only, under the bucket's number.
local function histogram_keys(family, labels)
  local keys = { sum = ("%s_sum{%s}"):format(family, labels) }
  for index in ipairs(BOUNDS) do
    keys[index] = ("%d %s %s"):format(index, family, labels)
  end
  return keys
end

local function new_keys(team, model, service)
  local labels = table.concat({ label("team", team), label("model", model), label("service", service) }, ",")
  return {
    labels = labels,
    by_status = {},
    errors = "errors_total{" .. labels .. "}",
    input = "tokens_total{" .. labels .. ',kind="input"}',
    output = "tokens_total{" .. labels .. ',kind="output"}',
    whole = histogram_keys("request_seconds", labels),
    first_byte = histogram_keys("first_byte_seconds", labels),
  }
end

local function keys_of(request)
  local team, model = request.team and request.team.name or "", request.model and request.model.name or ""
  local service = request.replica and request.replica.pool.service or ""
  local name = team .. "\n" .. model .. "\n" .. service
  known_keys[name] = known_keys[name] or new_keys(team, model, service)
  return known_keys[name]
end

local function observe(keys, seconds)
  local index = 1
  while seconds > BOUNDS[index] do
    index = index + 1
  end
  totals:add(keys[index], 1)
  totals:add(keys.sum, seconds)
end

function metrics.add_tokens(request, input, output)
  request.keys = request.keys or keys_of(request)
  totals:add(request.keys.input, input)
  totals:add(request.keys.output, output)
end

function metrics.count(request, status, now)
  local keys = request.keys or keys_of(request)
  keys.by_status[status] = keys.by_status[status] or ('requests_total{%s,code="%d"}'):format(keys.labels, status)
  totals:add(keys.by_status[status], 1)
  totals:add(keys.errors, status >= 400 and 1 or 0)
  if request.first_byte then
    observe(keys.whole, now - request.began)
    observe(keys.first_byte, request.first_byte - request.began)
  end
end

local function add_bucket(series, key, number)
  local own_index, family, labels = key:match("^(%d+) (%S+) (.*)$")
  for index, bound in ipairs(BOUNDS) do
    local bucket = ('%s_bucket{%s,le="%s"}'):format(family, labels, bound == math.huge and "+Inf" or bound)
    series[bucket] = (series[bucket] or 0) + (index >= tonumber(own_index) and number or 0)
  end
  local count = ("%s_count{%s}"):format(family, labels)
  series[count] = (series[count] or 0) + number
end

local function all_series(fetches)
  local series = {}
  for key, number in pairs(totals:all()) do
    if key:find("^%d") then
      add_bucket(series, key, number)
    else
      series[key] = number
    end
  end
  for _, team in ipairs(fleet.teams) do
    series["open_requests{" .. label("team", team.name) .. "}"] = limits.open_requests(team)
  end
  for name, model in pairs(fleet.models) do
    series["replicas{" .. label("model", name) .. "}"] =
      peers.is_stale and 0 or #replicas.serving(fetches, model, ledger.now())
  end
  return series
end

function metrics.text(fetches)
  local by_family, lines = {}, {}
  for key, number in pairs(all_series(fetches)) do
    local family = key:match("^[%w_]+"):gsub("_seconds_%a+$", "_seconds")
    by_family[family] = by_family[family] or {}
    table.insert(by_family[family], PREFIX .. key .. " " .. number)
  end
  for _, family in ipairs(FAMILIES) do
    local name, own = PREFIX .. family[1], by_family[family[1]] or {}
    table.sort(own)
    lines[#lines + 1] = ("# HELP %s %s\n# TYPE %s %s"):format(name, family[3], name, family[2])
    table.move(own, 1, #own, #lines + 1, lines)
  end
  return table.concat(lines, "\n") .. "\n"
end

return metrics
