-- workout.lua SIZE: integers, floats, strings, tables, coroutines, errors and the collector.
---@type integer
local size = assert(math.tointeger(...), "usage: workout.lua SIZE")

local state = 1
---@return integer
local function random()
  state = state * 6364136223846793005 + 1442695040888963407
  return state >> 33
end

local numbers, mixed = {}, 0
for i = 1, size do
  numbers[i] = random() - (1 << 30)
  mixed = mixed ~ numbers[i] // (i % 7 + 1) ~ numbers[i] % -i << i % 31
end
table.sort(numbers)
print("integers", numbers[1], numbers[size], mixed, math.mininteger // -1)

-- Only correctly rounded operations are printed in full, as maths libraries differ in the last bit.
local x, y, dx, dy, waves = 1.0, 0.0, 0.0, 1.1, 0.0
for i = 1, size do
  local pull = 0.01 / math.sqrt(x * x + y * y) / (x * x + y * y)
  dx, dy = dx - x * pull, dy - y * pull
  x, y = x + dx * 0.01, y + dy * 0.01
  waves = waves + math.sin(i) * math.log(i) + math.exp(-i) + i ^ 0.3
end
print("floats", ("%a %.17g %.8g"):format(x, y, waves), math.floor(-x * 1e9), 5e-324 / 2, 1 / -0.0)
print("singles", string.unpack("ff", string.pack("ff", x, 1e-40)))

local words = {}
for i = 1, size do
  words[i] = ("%x"):format(random()):gsub("%d", { ["1"] = "one", ["2"] = "two" })
end
local text = table.concat(words, " ")
print("strings", #text, select(2, text:gsub("%f[%w]%a+%f[%W]", "")), text:upper():reverse():sub(1, 40))

---@param depth integer
---@return table
local function tree(depth)
  return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end

---@param node table
local function walk(node)
  coroutine.yield(#node)
  for _, child in ipairs(node) do walk(child) end
end

local edges = 0
for _ = 1, size // 50 + 1 do
  for children in coroutine.wrap(function() walk(tree(4)) end) do edges = edges + children end
end
collectgarbage()
print("trees", edges)

print("errors", pcall(error, "thrown", 0))
-- Large enough for malloc to use mmap, and then mremap.
local big = {}
for i = 1, size * 40 do big[i] = i end
print("large", #big, #("ab"):rep(size * 100))
