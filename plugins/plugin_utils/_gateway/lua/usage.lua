-- What each team has used on each day, for usage.yml and for the budgets. Days and months are those of UTC.
local fleet, ledger = require("fleet"), require("ledger")

local DAY = 24 * 60 * 60
local SAVE_SECONDS = 0.25
-- With the second between two looks at the open streams, a power cut loses less than 10 s.
local SYNC_SECONDS = 5

-- By the day or month and the team, its tokens.
local spent = ledger.book("spent", { save_seconds = SAVE_SECONDS, sync_seconds = SYNC_SECONDS })
local today = { first = 0, next = 0 }

local usage = {}

local function next_month(midnight)
  repeat
    midnight = midnight + DAY
  until os.date("!%d", midnight) == "01"
  return midnight
end

local function day_of(now)
  if now < today.first or now >= today.next then
    if today.book then
      today.book:close()
    end
    local first = math.floor(now / DAY) * DAY
    local date, month = os.date("!%Y-%m-%d", first), os.date("!%Y-%m", first)
    local options = { save_seconds = SAVE_SECONDS, sync_seconds = SYNC_SECONDS, is_private = true }
    today = { first = first, next = first + DAY, next_month = next_month(first), date = date, month = month, keys = {} }
    today.book = ledger.book("usage." .. date, options)
    spent:forget(function(key)
      return key < month
    end)
  end
  return today
end

-- Keys are made once a day, since making them costs more than counting.
local function keys_of(day, team)
  day.keys[team] = day.keys[team] or { day = day.date .. " " .. team.word, month = day.month .. " " .. team.word }
  return day.keys[team]
end

function usage.add(team, model, requests, input, output, now)
  if team.is_unbilled then
    return
  end
  local day = day_of(now)
  local keys = keys_of(day, team)
  if not keys[model] then
    local names = " " .. team.word .. " " .. fleet.encoded(model.name)
    keys[model] = { requests = "requests" .. names, input = "input_tokens" .. names, output = "output_tokens" .. names }
  end
  day.book:add(keys[model].requests, requests)
  day.book:add(keys[model].input, input)
  day.book:add(keys[model].output, output)
  spent:add(keys.day, input + output)
  spent:add(keys.month, input + output)
end

-- For a team that is past a budget, returns a message and the seconds until it has a new one.
function usage.refusal(team, now)
  if not team.tokens_per_day and not team.tokens_per_month then
    return nil
  end
  local day, message = day_of(now), "This team has used its %d tokens for this %s (UTC)."
  local keys = keys_of(day, team)
  if team.tokens_per_month and spent:get(keys.month) >= team.tokens_per_month then
    return message:format(team.tokens_per_month, "month"), math.ceil(day.next_month - now)
  elseif team.tokens_per_day and spent:get(keys.day) >= team.tokens_per_day then
    return message:format(team.tokens_per_day, "day"), math.ceil(day.next - now)
  end
end

return usage
