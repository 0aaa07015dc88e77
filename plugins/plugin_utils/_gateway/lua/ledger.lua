-- Numbers that outlast a worker. After a reload the old worker still finishes its requests beside the new one, and
-- with a new image it does so in another container. So each worker takes a slot, keeps its own numbers in that slot's
-- files, and adds those of the other slots. A later worker that takes the slot counts on from there. No number ever
-- moves from one file to another, so none is lost or counted twice, whenever a worker is killed.
local fleet = require("fleet")

local TICK_MILLISECONDS, SOON_SECONDS = 100, 0.05
-- A worker that has given no sign of life for this long has been killed, so its requests are no longer open.
local SILENT_SECONDS = 3
-- A silent worker's slot is kept for much longer, in case the worker was only frozen.
local ABANDONED_SECONDS = 600
local SERVING, ENDED = "serving", "ended"
local BOOT = io.lines("/proc/sys/kernel/random/boot_id")()

local ledger = {
  -- Whether a newer worker takes the new connections, or HAProxy is being stopped.
  is_stopping = false,
  -- This number goes up whenever the numbers of the other slots are read again.
  readings = 0,
}
-- By slot, whether its worker runs.
local others, own_slot, books, chores, began = {}, nil, {}, {}, nil

function ledger.now()
  local time = core.now()
  return time.sec + time.usec / 1e6
end

function ledger.read(name)
  local file = io.open(fleet.directory .. "/" .. name)
  local text = file and file:read("a")
  return file and file:close() and text
end

function ledger.write(name, text)
  local path = fleet.directory .. "/" .. name
  local file = io.open(path .. ".new", "w")
  return file and file:write(text) and file:close() and os.rename(path .. ".new", path)
end

-- A book is a set of named numbers, with one file for each slot.
local Book = {}
Book.__index = Book

-- Of the options, `save_seconds` says how soon a change is written. A book that `is_fleeting` ends with its worker.
-- A book with `sync_seconds` also has a copy in synced/, where the kernel writes through to the disk.
function ledger.book(name, options)
  local book = setmetatable({ name = name, options = options, own = {}, others = {}, saved = 0, synced = 0 }, Book)
  books[book] = true
  if own_slot then
    book:open()
  end
  return book
end

-- A power cut may leave either copy behind the other, or empty. Such numbers only grow, so the larger is the later.
function Book:numbers_of(slot)
  local numbers, name = {}, self.name .. "." .. slot
  local text = (ledger.read(name) or "") .. "\n" .. (self.options.sync_seconds and ledger.read("synced/" .. name) or "")
  for digits, key in text:gmatch("([%d.e+-]+) ([^\n]*)\n") do
    numbers[key] = math.max(numbers[key] or 0, tonumber(digits) or 0)
  end
  return numbers
end

function Book:read_slot(slot)
  local counts = not self.options.is_private and (others[slot] or not self.options.is_fleeting)
  self.others[slot] = counts and self:numbers_of(slot) or nil
  ledger.readings = ledger.readings + 1
end

function Book:open()
  for key, number in pairs(self.options.is_fleeting and {} or self:numbers_of(own_slot)) do
    self.own[key] = (self.own[key] or 0) + number
  end
  self.is_unsaved = self.is_unsaved or self.options.is_fleeting
  for slot in pairs(others) do
    self:read_slot(slot)
  end
end

function Book:close()
  self:save(true)
  books[self] = nil
end

function Book:add(key, amount)
  self.own[key], self.is_unsaved = (self.own[key] or 0) + amount, true
end

function Book:get(key)
  local sum = self.own[key] or 0
  for _, numbers in pairs(self.others) do
    sum = sum + (numbers[key] or 0)
  end
  return sum
end

-- Reads again what the workers that still run have written.
function Book:refresh()
  for slot, runs in pairs(others) do
    if runs then
      self:read_slot(slot)
    end
  end
end

-- Returns the sums of all slots. What is shown is saved first, so that a counter never goes back.
function Book:all()
  self:save()
  self:refresh()
  local sums = {}
  for key, number in pairs(self.own) do
    sums[key] = number
  end
  for _, numbers in pairs(self.others) do
    for key, number in pairs(numbers) do
      sums[key] = (sums[key] or 0) + number
    end
  end
  return sums
end

function Book:forget(is_old)
  for key in pairs(self.own) do
    if is_old(key) then
      self.own[key] = nil
    end
  end
end

function Book:save(syncs)
  syncs = syncs and self.options.sync_seconds and (self.is_unsaved or self.is_unsynced)
  if not own_slot or not (self.is_unsaved or syncs) then
    return
  end
  local lines, name = {}, self.name .. "." .. own_slot
  for key, number in pairs(self.own) do
    lines[#lines + 1] = number .. " " .. key .. "\n"
  end
  local text = table.concat(lines)
  -- On a full disk the numbers stay in memory, and the next tick tries again.
  self.is_unsaved, self.saved = not ledger.write(name, text), ledger.now()
  self.is_unsynced = not (syncs and ledger.write("synced/" .. name, text))
  self.synced = syncs and self.saved or self.synced
end

-- The worker after a reload should know at once. Under load the next tick must do, since a file costs too much.
function Book:save_soon(now)
  if math.abs(now - self.saved) > SOON_SECONDS then
    self:save()
  end
end

function Book:tick(now)
  local syncs = self.options.sync_seconds and math.abs(now - self.synced) >= self.options.sync_seconds
  if syncs or ledger.is_stopping or math.abs(now - self.saved) >= self.options.save_seconds then
    self:save(syncs)
  end
  if math.abs(now - (self.refreshed or 0)) >= self.options.save_seconds then
    self.refreshed = now
    self:refresh()
  end
end

-- Only a worker that is stopping writes signs of life all the time, so that an idle gateway writes nothing.
local function show_life()
  ledger.write("worker." .. own_slot, BOOT .. " " .. (ledger.is_stopping and ledger.now() or SERVING))
end

-- Returns for how long the slot's worker has given no sign of life, or nil if the slot was never taken.
local function silence_of(slot)
  local text = ledger.read("worker." .. slot)
  if not text and not ledger.read("synced/worker." .. slot) then
    return nil
  end
  local boot, shown = (text or ""):match("^(%S*) (%S+)$")
  if boot ~= BOOT then
    return math.huge
  end
  -- A worker that still serves is told to stop as this worker begins. If it shows no life then, it was killed.
  return shown == SERVING and math.min(ledger.now() - began, SILENT_SECONDS) or math.abs(ledger.now() - tonumber(shown))
end

local function take_slot()
  local slot, free = 1, nil
  began = ledger.now()
  while silence_of(slot) do
    local silence = silence_of(slot)
    others[slot], free = silence < SILENT_SECONDS, free or silence > ABANDONED_SECONDS and slot
    slot = slot + 1
  end
  if not free then
    ledger.write("synced/worker." .. slot, "")
  end
  own_slot = free or slot
  others[own_slot] = nil
  show_life()
  for book in pairs(books) do
    book:open()
  end
end

local function notice_others()
  for slot, ran in pairs(others) do
    others[slot] = ran and (silence_of(slot) or math.huge) < SILENT_SECONDS
    for book in pairs(ran and not others[slot] and books or {}) do
      book:read_slot(slot)
    end
  end
end

function ledger.save_all()
  for book in pairs(books) do
    book:save()
  end
end

-- Has `chore` called with the time, once in so many seconds. A chore must not wait for anything.
function ledger.every(seconds, chore)
  chores[#chores + 1] = { seconds = seconds, run = chore, done = 0 }
end

ledger.every(0.5, function()
  if ledger.is_stopping then
    show_life()
  end
end)

local function tick()
  local now = ledger.now()
  ledger.is_stopping = core.get_info().Stopping == 1
  for _, chore in ipairs(chores) do
    if math.abs(now - chore.done) >= chore.seconds then
      chore.done = now
      chore.run(now)
    end
  end
  notice_others()
  for book in pairs(books) do
    book:tick(now)
  end
end

local function leave_slot()
  if own_slot then
    for book in pairs(books) do
      book:save(true)
    end
    ledger.write("worker." .. own_slot, ENDED)
    own_slot = nil
  end
end

core.register_task(function()
  take_slot()
  while true do
    local is_done, problem = pcall(tick)
    if not is_done then -- HAProxy would end the task, and with it all counting.
      core.Alert("Lua runtime error in the ledger: " .. tostring(problem))
    end
    core.msleep(TICK_MILLISECONDS)
  end
end)

-- HAProxy closes Lua when a worker ends. 2.6.12 may crash just before that, so a stopping worker also saves as it goes.
return setmetatable(ledger, {
  __gc = function()
    ledger.now = os.time
    leave_slot()
  end,
})
