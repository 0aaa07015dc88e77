-- Finds the model in a multipart form. It refuses whatever an engine's parser might read in another way.
local find = string.find
local LONGEST_HEADERS, LONGEST_NAME, LONGEST_ENDING, MOST_PARTS = 8192, 4096, 1024, 1000

local function need(condition)
  return condition or error("The body is not a plain multipart form.", 0)
end

local function boundary_in(content_type)
  local plain = content_type:gsub(";%s*[Cc]harset=[%w_-]+", "")
  local _, boundary = plain:match("^multipart/form%-data%s*;%s*boundary=(\"?)([%w'()+_,./:=?-]+)%1$")
  return need(boundary)
end

local function field_name(headers)
  local name
  local rest = headers:gsub("([%w-]+):[ \t]*([^\r\n]*)\r\n", function(header, value)
    if header:lower() == "content-disposition" then
      local _, own, more = value:match('^form%-data; ?name=("?)([%w_.%[%]-]+)%1(.*)$')
      need(own and not name and (more == "" or find(more, "^; ?filename")) and not find(more:lower(), ";%s*name"))
      name = own
    end
    return ""
  end)
  return need(rest == "" and name)
end

local form_body = {}

-- Returns the model's name and where it stands. Raises an error with a message for the client.
function form_body.read(body, content_type)
  local found, line = { opening = {}, prompt_bytes = 0, is_form = true }, "--" .. boundary_in(content_type)
  need(body:slice(1, #line) == line)
  local at = #line + 1
  for _ = 1, MOST_PARTS do
    if body.size - at < LONGEST_ENDING and find(body:slice(at, body.size), "^%-%-%s*$") then
      return found
    end
    need(body:slice(at, at + 1) == "\r\n")
    local blank, next_line = need(body:find("\r\n\r\n", at)), need(body:find(line, at))
    need(blank - at < LONGEST_HEADERS and blank + 6 <= next_line and body:slice(next_line - 2, next_line - 1) == "\r\n")
    body:worked(blank - at)
    if field_name(body:slice(at + 2, blank + 1)) == "model" then
      if found.model_place then
        error("The body has more than one model.", 0)
      end
      local first, last = blank + 4, next_line - 3
      found.model_place = { first = first, last = last }
      found.model = last - first < LONGEST_NAME and body:slice(first, last) or nil
    end
    at = next_line + #line
  end
  need(false)
end

return form_body
