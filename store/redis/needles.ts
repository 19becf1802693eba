// A script can rule out most of a search inside Redis, by a piece of text that every match has. Whatever passes is checked
// again by the caller, so a needle only has to let all matches through.

/** Defines `mayHave(text, needle)`. Lua knows the case of ASCII only, so any other text passes, as does a missing one. */
export const MAY_HAVE = `
local function mayHave(text, needle)
  return not needle or not text or text:lower():find(needle, 1, true) or text:find('[\\128-\\255]')
end
`

/** The longest part of a text or a glob that reads the same in JSON and in Lua, in lower case. */
export function needleIn(text = ''): string | undefined {
  const parts = text.match(/[\w .@:/-]+/g) ?? []
  return parts.sort((a, b) => b.length - a.length)[0]?.toLowerCase()
}
