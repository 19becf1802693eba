import { KEYS } from './keys.ts'
import { LEASE_FUNCTIONS } from './lease-functions.ts'

const PRELUDE = `
local a = cjson.decode(ARGV[1])
local call = redis.call
local function whole(number) return string.format('%.0f', number) end
local time
local function now()
  if not time then
    local parts = call('TIME')
    time = parts[1] * 1000 + math.floor(parts[2] / 1000)
  end
  return time
end
${LEASE_FUNCTIONS}`

/** A function that is not indented: on one line, or up to the next `end` that is not indented either. */
const DEFINITION = /^(local function \w+\([^)\n]*\)(?: .* end|\n[\s\S]*?\nend))$/m

/** The whole source of a script. Redis builds its keys and functions anew for each call, so it has only those that it uses. */
export function luaSource(body: string): string {
  const run = withoutUnused(body)
  const code = `${withoutUnused(PRELUDE, run)}local function run()\n${run}\nend\nreturn cjson.encode(run() or false)`
  return keysOf(code) + code
}

function withoutUnused(code: string, following = ''): string {
  const named = new Set(following.match(/\w+/g))
  const parts = code.split(DEFINITION)
  // A function can only be named after its definition.
  for (let at = parts.length - 1; at >= 0; at--) {
    const words: string[] = parts[at]?.match(/\w+/g) ?? []
    const [isDefinition, [, , name = '']] = [at % 2 === 1, words]
    if (isDefinition && !named.has(name)) parts[at] = ''
    else for (const word of words) named.add(word)
  }
  return parts.join('')
}

function keysOf(code: string): string {
  const words = new Set(code.match(/\bkey(\[|\.\w+)/g))
  const named = Object.entries(KEYS).filter(([name]) => words.has(`key.${name}`) || words.has('key['))
  const entries = named.map(([name, key]) =>
    typeof key === 'string' ? `${name} = '${key}'` : `${name} = function(id) return '${key('')}' .. id end`,
  )
  return `local key = { ${entries.join(', ')} }`
}
