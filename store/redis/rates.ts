/** Defines `countInWindow(name, ms)`, which counts one more and gives the count. The first begins the window. Keys: rate. */
export const COUNT_IN_WINDOW = `
local function countInWindow(name, ms)
  local count = call('INCR', key.rate(name))
  if count == 1 then call('PEXPIRE', key.rate(name), ms) end
  return count
end
`
