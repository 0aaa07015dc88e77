-- Finds the model in a JSON body, and the texts that it begins with. It builds no tree, so depth and size cost little.
-- HAProxy's json_query cannot do it: it stops at 20 levels, and of two keys it takes the first, which engines ignore.
local find, match, byte, sub = string.find, string.match, string.byte, string.sub
local QUOTE, BACKSLASH, COMMA, COLON, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST = byte('"\\,:{}[]', 1, -1)
local SPACE = byte(" ")
local DEPTH_CHANGES = { [QUOTE] = 0, [OPEN_OBJECT] = 1, [OPEN_LIST] = 1, [CLOSE_OBJECT] = -1, [CLOSE_LIST] = -1 }
-- A long run of backslashes is passed in blocks.
local BACKSLASHES = ("\\"):rep(64)
local ESCAPES = { b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" }
local SPACES, WORD, UP_TO_A_SIGN = "^[ \t\r\n]*", "^[%w+.-]*", '^[^"{}%[%]]*'
-- Short cuts for what nearly all bodies have. Where they do not match, the longer way gives the same result.
local PLAIN_KEY, PLAIN_NAME = '^[ \n]*"([%l_]+)": ?()', '^"([^"\\]*)"()'
local PLAIN_MESSAGE_START = '^, ?{"role": ?"%l%l%l%l%l?%l?%l?%l?%l?", ?"content": ?()"'
-- A pattern is slow for each byte, so a short cut sees no more than this.
local SHORT_CUT_BYTES = 40
local LONGEST_NAME, MOST_OPENING_MESSAGES, MOST_OPENING_TEXTS = 4096, 8, 16
-- A string this long whose start looks like base64 is a picture or a sound, and says nothing about tokens.
local SHORTEST_MEDIA, MEDIA_START = 4096, "^" .. ("[%w+/:;,=.-]"):rep(150)
-- The loops report their work in batches, since a call for each turn would double it.
local STEPS_IN_A_BATCH = 500

local function need(condition)
  return condition or error("The body is not a JSON object.", 0)
end

-- A place in a body: the byte `at` of the piece `text`, which has `before` bytes before it.
local Cursor = {}
Cursor.__index = Cursor

function Cursor.new(body)
  return setmetatable({ body = body, number = 1, text = body.pieces[1], before = 0, at = 1, media_bytes = 0 }, Cursor)
end

function Cursor:position()
  return self.before + self.at
end

function Cursor:next_piece()
  local text = self.body:piece(self.number + 1)
  if text then
    self.number, self.before, self.text, self.at = self.number + 1, self.before + #self.text, text, 1
  end
  return text
end

-- Moves over what the pattern matches. Returns the byte that follows, or nil at the end of the body.
function Cursor:skip(pattern)
  repeat
    local _, last = find(self.text, pattern, self.at)
    self.at = last + 1
    local sign = byte(self.text, last + 1)
    if sign then
      return sign
    end
  until not self:next_piece()
end

function Cursor:peek()
  local sign = byte(self.text, self.at)
  return sign and sign > SPACE and sign or self:skip(SPACES)
end

-- If the pattern matches, moves over the match and returns its text.
function Cursor:take_plain(pattern)
  local text, after = match(sub(self.text, self.at, self.at + SHORT_CUT_BYTES), pattern)
  if text then
    self.at = self.at + after - 1
  end
  return text
end

function Cursor:take(sign)
  need(self:peek() == sign)
  self.at = self.at + 1
end

-- Whether the byte at `at` follows an odd number of backslashes, counting none before `floor`. Also the steps taken.
local function is_escaped(text, at, floor)
  local before = at - 1
  while before - #BACKSLASHES >= floor and sub(text, before - #BACKSLASHES + 1, before) == BACKSLASHES do
    before = before - #BACKSLASHES
  end
  while before >= floor and byte(text, before) == BACKSLASH do
    before = before - 1
  end
  return (at - before) % 2 == 0, (at - before) // #BACKSLASHES + 1
end

function Cursor:skip_string()
  local text, floor, first, steps = self.text, self.at + 1, self.before + self.at, 0
  while true do
    local quote = find(text, '"', floor, true)
    -- Nearly every quote follows one backslash or none, which two bytes can tell.
    local second_last, last = BACKSLASH, BACKSLASH
    while quote and quote - 2 >= floor do
      second_last, last = byte(text, quote - 2, quote - 1)
      if last ~= BACKSLASH or second_last == BACKSLASH or steps > STEPS_IN_A_BATCH then
        break
      end
      floor, steps, second_last = quote + 1, steps + 1, BACKSLASH
      quote = find(text, '"', floor, true)
    end
    local escaped, looked_at = last == BACKSLASH, 1
    if escaped and second_last == BACKSLASH then
      escaped, looked_at = is_escaped(text, quote or #text + 1, floor)
    end
    if quote and not escaped then
      self.at, steps = quote + 1, steps + looked_at - 1
      break
    end
    steps = steps + looked_at
    if steps > STEPS_IN_A_BATCH then
      self.body:worked(steps)
      steps = 0
    end
    if quote then
      floor = quote + 1
    else
      text, floor = need(self:next_piece()), escaped and 2 or 1
    end
  end
  local length = self.before + self.at - first
  if length > SHORTEST_MEDIA and find(self.body:slice(first + 1, first + 200), MEDIA_START) then
    self.media_bytes = self.media_bytes + length
  end
  self.body.steps = self.body.steps + steps
end

-- Moves past the end of the object or list that the cursor is in.
function Cursor:skip_to_end()
  local depth, steps = 1, 0
  repeat
    local content = match(self.text, PLAIN_MESSAGE_START, self.at)
    if content then
      depth, self.at = depth + 1, content
    end
    local sign = content and QUOTE or byte(self.text, self.at)
    if not DEPTH_CHANGES[sign] then
      sign = need(self:skip(UP_TO_A_SIGN))
    end
    if sign == QUOTE then
      self:skip_string()
    else
      depth, self.at = depth + DEPTH_CHANGES[sign], self.at + 1
    end
    steps = steps + 2
    if steps > STEPS_IN_A_BATCH then
      self.body:worked(steps)
      steps = 0
    end
  until depth == 0
  self.body:worked(steps)
end

-- Moves over one value. Returns where it began and ended.
function Cursor:skip_value()
  local sign = self:peek()
  local first = self.before + self.at
  if sign == QUOTE then
    self:skip_string()
  elseif sign ~= OPEN_OBJECT and sign ~= OPEN_LIST then
    self:skip(WORD)
    need(self:position() > first)
  else
    self.at = self.at + 1
    self:skip_to_end()
  end
  return first, self.before + self.at - 1
end

local function unescaped(escape, digits)
  if escape == "u" and #digits == 4 then
    return utf8.char(tonumber(digits, 16))
  end
  return (ESCAPES[escape] or escape) .. digits
end

-- A character beyond 16 bits is escaped as two halves.
local function joined(a, b, c, d)
  return utf8.char(0x10000 + ((byte(a) & 15) << 16 | (byte(b) & 63) << 10 | (byte(c) & 15) << 6 | byte(d) & 63))
end

-- Moves over one value. Returns its text, or nil if it is no string or too long to be a name, and its place.
function Cursor:read_name()
  local plain = self:take_plain(PLAIN_NAME)
  if plain then
    local closing_quote = self.before + self.at - 1
    return plain, closing_quote - #plain - 1, closing_quote
  end
  local is_string = self:peek() == QUOTE
  local first, last = self:skip_value()
  local name = is_string and last - first <= LONGEST_NAME and self.body:slice(first + 1, last - 1) or nil
  if name and find(name, "\\", 1, true) then
    self.body:worked(#name)
    name = name:gsub("\\(.)(%x?%x?%x?%x?)", unescaped):gsub("\xED([\xA0-\xAF])(.)\xED([\xB0-\xBF])(.)", joined)
  end
  return name, first, last
end

-- Moves over a member's key and its colon.
function Cursor:read_key()
  local key = self:take_plain(PLAIN_KEY)
  if key then
    return key
  end
  need(self:peek() == QUOTE)
  key = self:read_name() or ""
  self:take(COLON)
  return key
end

-- In an object or a list, moves to the next entry, or past the end. Returns whether there is an entry.
function Cursor:has_entry(close, is_first)
  local sign = self:peek()
  if sign == close then
    self.at = self.at + 1
    return false
  elseif not is_first then
    need(sign == COMMA)
    self.at = self.at + 1
  end
  self.body:worked(4)
  return true
end

-- Calls the reader that `readers` has for each member's key, which must move over the value.
function Cursor:read_object(readers, found)
  self:take(OPEN_OBJECT)
  local is_first = true
  while self:has_entry(CLOSE_OBJECT, is_first) do
    local read = readers[self:read_key()]
    if read then
      read(self, found)
    else
      self:skip_value()
    end
    is_first = false
  end
end

local function add_place(texts, first, last)
  if #texts < MOST_OPENING_TEXTS then
    texts[#texts + 1] = { first = first, last = last }
  end
end

local function read_text(cursor, texts)
  add_place(texts, cursor:skip_value())
end

-- Only what the model reads marks a conversation. Clients move `cache_control` from turn to turn, and turn a plain
-- text into a list of blocks to carry it.
local BLOCK = { text = read_text, image_url = read_text, source = read_text, input_audio = read_text }

local function read_content(cursor, texts)
  if cursor:peek() ~= OPEN_LIST then
    return read_text(cursor, texts)
  end
  cursor:take(OPEN_LIST)
  local is_first = true
  while cursor:has_entry(CLOSE_LIST, is_first) do
    if cursor:peek() == OPEN_OBJECT then
      cursor:read_object(BLOCK, texts)
    else
      read_text(cursor, texts)
    end
    is_first = false
  end
end

local MESSAGE = {
  role = function(cursor, message)
    message.role = cursor:read_name()
  end,
  content = function(cursor, message)
    read_content(cursor, message.texts)
  end,
}

-- Reads the texts up to the first message of the user. A prompt that is no list of messages is one text.
local function read_prompt(cursor, found)
  local start = { cursor.number, cursor.text, cursor.before, cursor.at }
  local is_list = cursor:peek() == OPEN_LIST
  if is_list then
    cursor:take(OPEN_LIST)
  end
  found.texts = {}
  if not is_list or cursor:peek() ~= OPEN_OBJECT then
    cursor.number, cursor.text, cursor.before, cursor.at = table.unpack(start)
    return read_text(cursor, found.texts)
  end
  local message, count = { texts = found.texts, role = nil }, 0
  while cursor:has_entry(CLOSE_LIST, count == 0) do
    count = count + 1
    if message.role == "user" or count > MOST_OPENING_MESSAGES then
      found.goes_on = true
      return cursor:skip_to_end()
    elseif cursor:peek() ~= OPEN_OBJECT then
      found.goes_on = true
      cursor:skip_value()
    else
      cursor:read_object(MESSAGE, message)
    end
  end
end

local function read_system(cursor, found)
  found.system = {}
  read_content(cursor, found.system)
end

local function read_switch(key)
  return function(cursor, found)
    local first, last = cursor:skip_value()
    found[key] = last - first == #"true" - 1 and cursor.body:slice(first, last) == "true"
    return last
  end
end

local read_stream = read_switch("is_stream")
local STREAM_OPTIONS = {
  include_usage = read_switch("include_usage"),
  continuous_usage_stats = read_switch("continuous_usage_stats"),
}

local REQUEST = {
  system = read_system,
  instructions = read_system,
  messages = read_prompt,
  prompt = read_prompt,
  input = read_prompt,
  model = function(cursor, found)
    if found.model_place then
      error("The body has more than one model.", 0)
    end
    local name, first, last = cursor:read_name()
    found.model, found.model_place = name, { first = first, last = last }
  end,
  previous_response_id = function(cursor, found)
    found.response_id = cursor:read_name()
  end,
  stream = function(cursor, found)
    found.stream_end = read_stream(cursor, found)
  end,
  stream_options = function(cursor, found)
    local is_object = cursor:peek() == OPEN_OBJECT
    local options = { first = cursor:position() }
    if is_object then
      cursor:read_object(STREAM_OPTIONS, options)
    else
      cursor:skip_value()
    end
    options.last, found.stream_options = cursor:position() - 1, options
  end,
}

local json_body = {}

-- Returns what the body asks for. `opening` has the places of the texts that open the conversation.
-- Raises an error with a message for the client.
function json_body.read(body)
  local cursor = Cursor.new(body)
  local found = { model = nil, model_place = nil, texts = nil, opening = nil, prompt_bytes = nil, conversation = nil }
  cursor.at = sub(cursor.text, 1, 3) == "\xEF\xBB\xBF" and 4 or 1
  cursor:read_object(REQUEST, found)
  need(not cursor:peek())
  local system, texts = found.system or {}, found.texts or {}
  found.opening = table.move(texts, 1, #texts, #system + 1, system)
  found.prompt_bytes = body.size - cursor.media_bytes
  return found
end

function json_body.quoted(name)
  return '"' .. name:gsub('[%c"\\]', function(sign)
    return ("\\u%04x"):format(byte(sign))
  end) .. '"'
end

return json_body
