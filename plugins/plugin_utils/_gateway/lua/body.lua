-- A request's body, in pieces of one size. HAProxy has one thread for all clients, so a large body is never searched
-- or copied in one go, and whoever works on it pauses now and then to let the others' tokens pass.
local find, sub = string.find, string.sub

-- About two milliseconds of work. A step is one turn of a loop in Lua, or the time that such a turn takes.
local STEPS_BETWEEN_PAUSES = 8000
local BYTES_PER_STEP = 64

local Body = {}
Body.__index = Body

function Body.new(pieces)
  local piece_bytes = math.max(#pieces[1], 1)
  local size = piece_bytes * (#pieces - 1) + #pieces[#pieces]
  return setmetatable({ pieces = pieces, piece_bytes = piece_bytes, size = size, steps = 0 }, Body)
end

function Body:worked(steps)
  self.steps = self.steps + steps
  if self.steps >= STEPS_BETWEEN_PAUSES then
    self.steps = 0
    core.msleep(1) -- After core.yield, HAProxy would come back here before it looks at its sockets.
    debug.sethook() -- As in requests.lua: after a pause, HAProxy counts instructions again.
  end
end

-- Returns the piece with that number, for a reader that goes through all of it.
function Body:piece(number)
  if number > 1 then
    self:worked(self.piece_bytes // BYTES_PER_STEP)
  end
  return self.pieces[number]
end

-- Calls `visit` with each part of the text from `first` to `last`.
function Body:each_part(first, last, visit)
  for index = (first - 1) // self.piece_bytes, (math.min(last, self.size) - 1) // self.piece_bytes do
    local before, piece = index * self.piece_bytes, self.pieces[index + 1]
    local is_whole = first <= before + 1 and last >= before + #piece
    visit(is_whole and piece or sub(piece, math.max(first - before, 1), last - before))
  end
end

function Body:slice(first, last)
  if last <= self.piece_bytes then
    return sub(self.pieces[1], first, last)
  end
  local parts = {}
  self:each_part(first, last, function(part)
    parts[#parts + 1] = part
  end)
  return table.concat(parts)
end

-- Returns where a short text stands next, from `at` on.
function Body:find(text, at)
  for index = (at - 1) // self.piece_bytes, #self.pieces - 1 do
    local before, piece = index * self.piece_bytes, self:piece(index + 1)
    local with_overlap = piece .. sub(self.pieces[index + 2] or "", 1, #text - 1)
    local found = find(with_overlap, text, math.max(at - before, 1), true)
    if found then
      return before + found
    end
  end
end

-- Returns the parts of the body with these edits, and its size then. An edit has `first`, `last` and `text`.
function Body:edited(edits)
  local parts, size, at = {}, 0, 1
  local function add(part)
    if part ~= "" then
      parts[#parts + 1], size = part, size + #part
    end
  end
  table.sort(edits, function(one, other)
    return one.first < other.first
  end)
  for _, edit in ipairs(edits) do
    self:each_part(at, edit.first - 1, add)
    add(edit.text)
    at = edit.last + 1
  end
  self:each_part(at, self.size, add)
  return parts, size
end

return Body
