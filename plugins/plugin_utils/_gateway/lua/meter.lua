-- Reads the counts of tokens from an answer as it passes.
--
-- A stream has counts only if its request asks for them, and a client may leave before the last chunk. So the proxy
-- asks for them in every chunk, and takes out again what the client did not ask for.
local find, sub = string.find, string.sub

local KINDS = {
  prompt_tokens = "input",
  input_tokens = "input",
  completion_tokens = "output",
  output_tokens = "output",
  total_tokens = "total",
  -- Anthropic's API leaves these two out of input_tokens.
  cache_read_input_tokens = "cache_read",
  cache_creation_input_tokens = "cache_creation",
}
local LONGEST_KIND = 28
-- The longest name of a count, with its number.
local OVERLAP_BYTES = 48
-- An unfinished event is held back only up to this size, or it could fill HAProxy's buffer and never end.
local LONGEST_EVENT = 96 * 1024
-- For the estimate where an engine has told nothing. It is about right for English, and low for Chinese.
local BYTES_PER_TOKEN = 4

local meter = { ASK_FOR_COUNTS = '{"include_usage":true,"continuous_usage_stats":true}' }

-- The last count of each kind wins. A model's own words cannot pose as a count, since their quotes are escaped.
local function read_counts(text, counts)
  local at = find(text, '_tokens"', 1, true)
  while at do
    local kind = KINDS[sub(text, math.max(at - LONGEST_KIND, 1), at + 6):match('"([%a_]+)$')]
    local number = kind and math.tointeger(tonumber(text:match("^%s*:%s*(%d+)", at + 8)))
    if number and number > 0 then
      counts[kind] = number
    end
    at = find(text, '_tokens"', at + 8, true)
  end
end

-- `wishes` are the client's own stream_options, where the proxy has asked for more than those.
function meter.new(is_stream, wishes)
  local counts = { input = nil, output = nil, total = nil }
  return { is_stream = is_stream, wishes = wishes, counts = counts, events = 0, overlap = "", has_stop = false }
end

-- Reads a piece of an answer that the client gets unchanged.
function meter.read(reading, piece)
  local text = reading.overlap .. piece
  read_counts(text, reading.counts)
  reading.overlap = sub(text, -OVERLAP_BYTES)
  reading.has_stop = reading.has_stop or reading.is_stream and find(text, '"message_stop"', 1, true)
  -- Of the streams with named events, only these events carry a token.
  local at = reading.is_stream and find(piece, '"delta"', 1, true)
  while at do
    reading.events, at = reading.events + 1, find(piece, '"delta"', at + 1, true)
  end
end

local function cleaned(reading, event)
  local first, last = find(event, '"usage"', 1, true)
  local colon_end, stop, counts = nil, nil, nil
  if first then
    colon_end, stop, counts = find(event, "^%s*:%s*(%b{})", last + 1)
  end
  if not colon_end then
    reading.events = reading.events + (find(event, '"choices"', 1, true) and 1 or 0)
    return event
  end
  -- The counts are parsed only when they are needed, which keeps the cost of a token low.
  reading.unread = counts
  if find(event, '"choices":[]', 1, true) or find(event, '"choices": []', 1, true) then
    return reading.wishes.include_usage and event or ""
  end
  -- An engine that ignores the request for counts, and always puts them into its last chunk, has added nothing.
  reading.has_obeyed = reading.has_obeyed or reading.events == 0 or not find(event, '"finish_reason":%s*"')
  if not reading.has_obeyed then
    return event
  end
  local comma = sub(event, first - 1, first - 1) == " " and first - 2 or first - 1
  if sub(event, comma, comma) == "," then
    return sub(event, 1, comma - 1) .. sub(event, stop + 1)
  end
  return sub(event, 1, last) .. ":null" .. sub(event, stop + 1)
end

-- For a stream whose request the proxy has changed. Returns the whole events in `text` as the client is to get them,
-- and the start of an unfinished event, which must come again with the next piece.
function meter.clean(reading, text, is_last)
  local blank_line = find(text, "\r", 1, true) and "\r\n\r\n" or "\n\n"
  local _, stop = find(text, blank_line, 1, true)
  if stop == #text then
    return cleaned(reading, text), ""
  end
  local events, at = {}, 1
  while stop do
    events[#events + 1] = cleaned(reading, sub(text, at, stop))
    at = stop + 1
    _, stop = find(text, blank_line, at, true)
  end
  if is_last or #text - at > LONGEST_EVENT then
    return table.concat(events) .. cleaned(reading, sub(text, at)), ""
  end
  return table.concat(events), sub(text, at)
end

-- Returns the tokens of the input and of the output, as far as the engine has told them.
function meter.told(reading)
  local counts = reading.counts
  if reading.unread then
    read_counts(reading.unread, counts)
    reading.unread = nil
  end
  local output = counts.output or 0
  local input = counts.input or math.max((counts.total or 0) - output, 0)
  return input + (counts.cache_read or 0) + (counts.cache_creation or 0), output
end

-- The same for an answer that has ended. Some streams have their counts only at the end, so what was cut before
-- that is estimated: the input by its size, and the output as one token for each event.
function meter.final(reading, prompt_bytes)
  local input, output = meter.told(reading)
  if not reading.is_stream then
    return input, output
  end
  -- Anthropic's first event may count one token of the output.
  local has_output = output > 1 or reading.counts.total or reading.has_stop
  return input > 0 and input or prompt_bytes // BYTES_PER_TOKEN, has_output and output or reading.events
end

return meter
