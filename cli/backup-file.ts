import { randomUUID } from 'node:crypto'
import { createReadStream, createWriteStream } from 'node:fs'
import { rename, rm, stat } from 'node:fs/promises'
import { createInterface } from 'node:readline'
import { pipeline } from 'node:stream/promises'
import type { Keyring } from '../core/crypto/keyring.ts'
import { badRequest, StackhandError } from '../core/util/errors.ts'
import type { Row } from '../store/maintenance/snapshot.ts'
import { FORMAT, READABLE_FORMATS } from '../store/redis/keys.ts'
import { unreadable } from './files.ts'
import { FileError } from './terminal.ts'

/** The first line, and the only one that is not sealed. */
export interface Header {
  stackhandBackup: number
  id: string
  createdAt: string
  /** The IDs of the keys that its content needs. */
  keys: string[]
}

const VERSION = Number(FORMAT)
const END = 'end'

/** Each line is sealed for its header and its number, so that none can be dropped, moved or taken from elsewhere. */
function placeOf({ id, createdAt, keys }: Header, number: number): string {
  return `backup ${id} ${createdAt} ${keys} ${number}`
}

/** The file appears only once it is whole. */
export async function writeBackup(
  file: string,
  keyring: Keyring,
  keys: string[],
  batches: AsyncIterable<Row[]>,
): Promise<void> {
  const header: Header = { stackhandBackup: VERSION, id: randomUUID(), createdAt: new Date().toISOString(), keys }
  async function* lines(): AsyncGenerator<string> {
    let number = 0
    yield `${JSON.stringify(header)}\n`
    for await (const rows of batches) yield `${keyring.seal(rows, placeOf(header, ++number))}\n`
    yield `${keyring.seal(END, placeOf(header, ++number))}\n`
  }
  const draft = `${file}.${process.pid}.part`
  try {
    await pipeline(lines, createWriteStream(draft, { mode: 0o600, flush: true }))
    await rename(draft, file)
  } catch (error) {
    await rm(draft, { force: true })
    const { syscall, code } = error as NodeJS.ErrnoException
    throw syscall ? badRequest(`${file} cannot be written: ${code}`) : error
  }
}

/** Reads the whole file once, so that a fault is found before anything is restored. */
export async function openBackup(
  file: string,
  keyring: Keyring,
): Promise<{ header: Header; batches: AsyncIterable<Row[]> }> {
  const refuse = (why: string): StackhandError => badRequest(`${file}: ${why}`)
  let header: Header | undefined

  async function* batches(): AsyncGenerator<Row[]> {
    let [line, number, ended] = [0, -1, false]
    for await (const written of linesOf(file)) {
      line++
      const text = written.trim()
      if (text === '') continue
      if (++number === 0 || !header) {
        header = readHeader(text, keyring, refuse)
        continue
      }
      let content: Row[] | typeof END
      try {
        content = keyring.open(text, placeOf(header, number))
      } catch {
        throw refuse(`line ${line} is damaged or out of place`)
      }
      if (content === END) ended = true
      else yield content
    }
    if (!ended) throw refuse(header ? 'it is cut short' : 'it is empty')
  }

  for await (const _ of batches());
  return { header: header as Header, batches: batches() }
}

/** Tells a backup, even one that cannot be opened, from any other file and from none. */
export async function peekBackup(file: string): Promise<{ createdAt?: string } | undefined> {
  if (!(await stat(file).catch(() => undefined))?.isFile()) return undefined
  for await (const line of linesOf(file)) {
    const text = line.replaceAll('\0', '').trim()
    if (text === '') continue
    return text.includes('"stackhandBackup"') ? { createdAt: /"createdAt":"([^"]+)"/.exec(text)?.[1] } : undefined
  }
  return undefined
}

async function* linesOf(file: string): AsyncGenerator<string> {
  const input = createReadStream(file)
  try {
    yield* createInterface({ input, crlfDelay: Number.POSITIVE_INFINITY })
  } catch (error) {
    throw new FileError(file, unreadable(error))
  } finally {
    input.destroy()
  }
}

function readHeader(text: string, keyring: Keyring, refuse: (why: string) => Error): Header {
  let header: Partial<Header> | null = null
  try {
    header = JSON.parse(text)
  } catch {
    if (text.includes('\0') && text.replaceAll('\0', '').includes('stackhandBackup'))
      throw refuse('it has been saved as UTF-16; convert it back to UTF-8')
  }
  if (!header?.stackhandBackup) throw refuse('it is not a file that "stackhand backup" wrote')
  if (!READABLE_FORMATS.includes(String(header.stackhandBackup)))
    throw refuse(`it has format ${header.stackhandBackup}, and this stackhand reads ${VERSION}`)
  if (!Array.isArray(header.keys)) throw refuse('line 1 is damaged')
  const missing = header.keys.find((id) => !keyring.has(id))
  if (missing === undefined) return header as Header
  const advice = 'if the key has been rotated since, give both, as NEW,OLD'
  throw new StackhandError(
    'wrong_key',
    `STACKHAND_KEY is not the key of this backup, which needs the one with the ID ${missing}; ${advice}`,
  )
}
