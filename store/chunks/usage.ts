import { FORMAT } from '../redis/keys.ts'

/** About what Redis spends on a chunk beside its text. */
export const CHUNK_OVERHEAD = 250

/** The same for a request or a rollout: its keys, its places in the indexes and its plain fields. */
export const RECORD_OVERHEAD = 1500

// Defines the functions that count what each caller has in Redis. A record is the hash of a request or a rollout.
// Keys: usage, delivery, and the record.
export const USAGE = `
local function usageOf(caller) return tonumber(call('HGET', key.usage, caller)) or 0 end
local function charge(caller, bytes)
  if bytes ~= 0 and call('HINCRBY', key.usage, caller, bytes) <= 0 then call('HDEL', key.usage, caller) end
end
-- Counts a record as so many bytes beside its callbacks, in the place of what it was counted as before.
local function countRecord(record, bytes)
  local caller, before, deliveries = unpack(call('HMGET', record, 'caller', 'bytes', 'deliveries'))
  if not caller then return end
  bytes = bytes + ${RECORD_OVERHEAD}
  for id in string.gmatch(deliveries or '', '%S+') do bytes = bytes + call('STRLEN', key.delivery(id)) end
  call('HSET', record, 'bytes', bytes)
  charge(caller, bytes - (tonumber(before) or 0))
end
`

// Defines `countRequest()`, for a script that has REQUEST_FUNCTIONS and USAGE. `otherBytes` is what it has added
// to other keys, such as the audit log.
// Keys: request, events, and those of USAGE.
export const COUNT_REQUEST = `
local function countRequest()
  local bytes = call('HINCRBY', request, 'otherBytes', #(a.audit or ''))
  for _, text in ipairs(call('HVALS', request)) do bytes = bytes + #text end
  for _, text in ipairs(call('LRANGE', key.events(a.id), 0, -1)) do bytes = bytes + #text end
  countRecord(request, bytes)
end
`

// Defines USAGE, and the functions by which a holder, which is a request's or a stack's ID, keeps chunks. A chunk is
// stored, and counts for its caller, for as long as anything refers to it.
// Keys: references, chunk, chunkCounts, usage.
export const REFERENCES = `${USAGE}
local function unrefer(note)
  local reference = cjson.decode(note)
  local freed = reference.bytes
  for _, id in ipairs(reference.chunks) do
    if call('HINCRBY', key.chunkCounts, id, -1) <= 0 then
      freed = freed + call('STRLEN', key.chunk(id)) + ${CHUNK_OVERHEAD}
      call('DEL', key.chunk(id))
      call('HDEL', key.chunkCounts, id)
    end
  end
  charge(reference.caller, -freed)
end
-- Puts a Reference, or nothing, in the place of the holder's one of that name.
local function setReference(holder, name, reference)
  local before = call('HGET', key.references(holder), name)
  if before or reference then call('HDEL', key.references(holder), name) end
  if reference then
    local added = reference.bytes
    for id, sealed in pairs(reference.chunks) do
      call('HINCRBY', key.chunkCounts, id, 1)
      if call('SET', key.chunk(id), sealed, 'NX') then added = added + #sealed + ${CHUNK_OVERHEAD} end
    end
    call('HSET', key.references(holder), name, reference.note)
    charge(reference.caller, added)
  end
  if before then unrefer(before) end
end
-- Counts, for a caller, bytes that the holder keeps outside chunks.
local function setBytes(holder, name, caller, bytes)
  local note = '{"v":"${FORMAT}","caller":' .. cjson.encode(caller) .. ',"bytes":' .. whole(bytes) .. ',"chunks":[]}'
  setReference(holder, name, bytes > 0 and { caller = caller, bytes = bytes, chunks = {}, note = note })
end
local function dropReferences(holder)
  local notes = call('HVALS', key.references(holder))
  call('DEL', key.references(holder))
  for _, note in ipairs(notes) do unrefer(note) end
end
`
