-- Which replica holds each response of OpenAI's Responses API, and whose it is. Only that replica can go on from it.
-- The notes are in files, spread by the id, so that every worker has them and none has to load them all.
local fleet, ledger = require("fleet"), require("ledger")

local FILES = 1024
-- A full file replaces the one before it. That keeps more than the last 100,000 responses.
local FULL_BYTES = 16 * 1024

local responses = {}

local function name_of(id)
  local number = 0
  for _, sign in ipairs({ id:byte(-8, -1) }) do
    number = number * 31 + sign
  end
  return "responses/" .. number % FILES
end

function responses.is_id(text)
  return text and #text < 128 and text:find("^[%w_-]+$")
end

-- Returns the id with which an answer begins, whole or as a stream.
function responses.id_in(text)
  local id = text:match('"id"%s*:%s*"([^"]*)"')
  return responses.is_id(id) and id or nil
end

-- A response that is made in the background has no counts until it is fetched, so the note says if it `is_counted`.
function responses.note(id, request, is_counted)
  local path = fleet.directory .. "/" .. name_of(id)
  local file = io.open(path, "a")
  if file then
    local model = fleet.encoded(request.model.name)
    file:write(("%s %s %s %s %s\n"):format(id, request.team.word, model, request.replica.name, is_counted))
    local is_full = file:seek("end") > FULL_BYTES
    file:close()
    if is_full then
      os.rename(path, path .. ".old")
    end
  end
end

function responses.find(id)
  if not responses.is_id(id) then
    return nil
  end
  local text = "\n" .. (ledger.read(name_of(id) .. ".old") or "") .. (ledger.read(name_of(id)) or "")
  local found
  for team, model, replica, is_counted in text:gmatch("\n" .. id:gsub("%-", "%%-") .. " (%S*) (%S*) (%S*) (%a+)") do
    found = { team_word = team, model = fleet.decoded(model), replica = fleet.replicas[replica] }
    found.is_counted = is_counted == "true"
  end
  return found
end

return responses
