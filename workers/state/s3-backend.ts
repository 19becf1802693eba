import { messageOf, StackhandError } from '../../core/util/errors.ts'
import { type Lease, leaseLost, newId } from '../../store/redis/database.ts'
import { LAYOUT, META, StateBackend, type StateWriter, stacksAmong } from './backend.ts'
import type { Bucket } from './bucket.ts'
import { newNotice, noticesAmong, outdatedNotices } from './notices.ts'

/** Stands where a stack has no state, so that there is something for a later holder to change. */
const PLACEHOLDER = '{"version":3,"checkpoint":{}}'
const FENCE = /^\{(?:"fence":\d+,)?/

/**
 * State in S3. An ETag follows the content, so a new holder writes its fence into the object, and each write names the
 * ETag that it expects. An earlier holder's then no longer matches.
 */
export class S3Backend extends StateBackend {
  readonly title: string
  private readonly bucket: Bucket
  private deletesOnCondition = false

  constructor(bucket: Bucket) {
    super()
    this.bucket = bucket
    this.title = bucket.title
  }

  async prepare(): Promise<string> {
    try {
      await this.tryConditions()
      await this.bucket.put(LAYOUT.meta, META, undefined)
      await this.bucket.put(LAYOUT.id, newId('bkd'), undefined)
      this.prepared = (await this.id()) ?? ''
      return this.prepared
    } catch (error) {
      throw new StackhandError('invalid_config', `state.backend: ${messageOf(error)}`)
    }
  }

  async id(): Promise<string | undefined> {
    return (await this.bucket.get(LAYOUT.id))?.text.trim()
  }

  async list(): Promise<string[]> {
    return stacksAmong((await this.bucket.list(LAYOUT.stacks)).map(({ name }) => name))
  }

  async versions(only?: string[]): Promise<Record<string, string>> {
    if (only?.length === 0) return {}
    if (only) {
      const [some] = await Promise.all([Promise.all(only.map((stack) => this.versionOf(stack))), this.confirm()])
      return Object.fromEntries(some)
    }
    const [objects] = await Promise.all([this.bucket.list(LAYOUT.stacks), this.confirm()])
    return Object.fromEntries(objects.flatMap(({ name, etag }) => stacksAmong([name]).map((stack) => [stack, etag])))
  }

  async notices(): Promise<string[]> {
    const [objects] = await Promise.all([this.bucket.list(LAYOUT.notices), this.confirm()])
    return noticesAmong(objects.map(({ name }) => name))
  }

  async forgetOldNotices(): Promise<void> {
    for (const name of outdatedNotices(await this.bucket.list(LAYOUT.notices)))
      await this.bucket.delete(LAYOUT.notices + name)
  }

  async read(stack: string): Promise<string | undefined> {
    const text = (await this.bucket.get(pathOf(stack)))?.text.replace(FENCE, '{')
    return text === PLACEHOLDER ? undefined : text
  }

  async removal(stack: string): Promise<string | undefined> {
    return (await this.bucket.get(LAYOUT.removals + stack))?.text
  }

  async forgetRemovals(before: Date): Promise<void> {
    for (const { name, modified } of await this.bucket.list(LAYOUT.removals))
      if (modified && modified < before) await this.bucket.delete(LAYOUT.removals + name)
  }

  async takeOver({ stack, fence }: Lease, confirm: () => Promise<unknown>): Promise<StateWriter> {
    const { bucket } = this
    const path = pathOf(stack)
    const fenced = (text: string): string => text.replace(FENCE, `{"fence":${fence},`)
    let etag: string | undefined
    let text = ''
    while (etag === undefined) {
      const [found] = await Promise.all([bucket.get(path), this.confirm()])
      // The lease was ours after the read, so whoever has it later changes the ETag that we have read.
      await confirm()
      text = fenced(found?.text ?? PLACEHOLDER)
      etag = await bucket.put(path, text, found?.etag)
    }
    const publish = async (checkpoint: string): Promise<void> => {
      // The SDK warns of an empty body.
      if (etag) await bucket.put(LAYOUT.notices + newNotice(stack, etag), '\n', undefined)
      const written = etag && (await bucket.put(path, fenced(checkpoint), etag))
      if (!written) throw await this.confirm().then(leaseLost)
      ;[etag, text] = [written, fenced(checkpoint)]
    }
    const noteRemoval = async (note: string): Promise<void> => {
      const [found] = await Promise.all([bucket.get(LAYOUT.removals + stack), this.confirm()])
      await confirm()
      if (!(await bucket.put(LAYOUT.removals + stack, note, found?.etag))) throw leaseLost()
    }
    const close = async (): Promise<void> => {
      const mine = etag
      etag = undefined
      if (mine && text === fenced(PLACEHOLDER) && this.deletesOnCondition) await bucket.delete(path, mine)
    }
    // Where there was no object, a later holder may have come and gone without leaving one.
    await confirm().catch((error) => close().then(() => Promise.reject(error)))
    return { publish, noteRemoval, remove: () => publish(PLACEHOLDER), close }
  }

  override close(): void {
    this.bucket.close()
  }

  private async versionOf(stack: string): Promise<[stack: string, version: string]> {
    return [stack, (await this.bucket.list(pathOf(stack))).find(({ name }) => name === '')?.etag ?? '']
  }

  /** Some stores accept a condition and ignore it. Without conditional deletes, placeholders stay. */
  private async tryConditions(): Promise<void> {
    const { bucket } = this
    const path = `${LAYOUT.id}.${newId('probe')}`
    const first = await bucket.put(path, 'first', undefined)
    try {
      let second = await bucket.put(path, 'second', first)
      if (!second) {
        bucket.quotesEtags = false
        second = await bucket.put(path, 'second', first)
      }
      if (!second) throw new Error(`${this.title} refuses a write whose If-Match is right, with or without quotes`)
      if ((await bucket.put(path, 'stale', first)) || (await bucket.put(path, 'anew', undefined))) {
        throw new Error(
          `${this.title} ignores If-Match or If-None-Match, so a paused worker could overwrite a newer state`,
        )
      }
      this.deletesOnCondition = await bucket.delete(path, first).then(
        async () => (await bucket.get(path)) !== undefined,
        () => false,
      )
    } finally {
      await bucket.delete(path)
    }
  }
}

function pathOf(stack: string): string {
  return `${LAYOUT.stacks}${stack}.json`
}
