import { readFile as readWithCallback } from 'node:fs'
import { link, mkdir, open, readdir, rename, rm, rmdir, stat, writeFile } from 'node:fs/promises'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { promisify } from 'node:util'
import { messageOf, StackhandError } from '../../core/util/errors.ts'
import { type Lease, leaseLost, newId } from '../../store/redis/database.ts'
import { backendUnavailable, LAYOUT, META, StateBackend, type StateWriter, stacksAmong } from './backend.ts'
import { newNotice, noticesAmong, outdatedNotices } from './notices.ts'

/** A fence is a time. A staging folder this old was left by a worker that died, on a stack that has not run since. */
const ABANDONED_MS = 7 * 24 * 3600 * 1000
/** More would keep other reads of files waiting for Node's few threads. */
const STATS_AT_ONCE = 128

/** The one in `fs/promises` builds a file handle, which costs more than reading a small file. */
const readFile = promisify(readWithCallback)

/** State in a folder. A holder publishes by renaming out of a folder named for its fence, so removing that shuts it out. */
export class FileBackend extends StateBackend {
  readonly title: string
  private readonly root: string
  private readonly stacks: string
  private readonly staging: string
  private readonly removals: string
  private readonly recent: string

  constructor(url: string, folder: string) {
    super()
    const path = url.slice('file://'.length).replace(/\?.*/, '')
    this.root = resolve(folder, path.replace(/^~(?=\/|$)/, homedir()))
    this.title = this.root
    this.stacks = join(this.root, LAYOUT.stacks)
    this.staging = join(this.root, '.staging')
    this.removals = join(this.root, LAYOUT.removals)
    this.recent = join(this.root, LAYOUT.notices)
  }

  async prepare(): Promise<string> {
    try {
      for (const folder of [this.stacks, this.staging]) await mkdir(folder, { recursive: true, mode: 0o700 })
      await writeFile(join(this.root, LAYOUT.meta), META)
      await this.fenceOff(await readdir(this.staging), (_stack, fence) => fence < Date.now() - ABANDONED_MS)
      this.prepared = (await this.identify()).trim()
      return this.prepared
    } catch (error) {
      throw new StackhandError('invalid_config', `state.backend cannot be written: ${messageOf(error)}`)
    }
  }

  async id(): Promise<string | undefined> {
    return (await readFile(join(this.root, LAYOUT.id), 'utf8').catch(unlessMissing).catch(unusable))?.trim()
  }

  async list(): Promise<string[]> {
    return stacksAmong((await readdir(this.stacks).catch(unlessMissing).catch(unusable)) ?? [])
  }

  async versions(only?: string[]): Promise<Record<string, string>> {
    if (only?.length === 0) return {}
    await this.confirm()
    const versionOf = async (stack: string): Promise<[string, string]> => [stack, await this.versionOf(stack)]
    const [stacks, all] = [[...(only ?? (await this.list()))], [] as [string, string][]]
    while (stacks.length > 0) all.push(...(await Promise.all(stacks.splice(0, STATS_AT_ONCE).map(versionOf))))
    await this.confirm()
    return Object.fromEntries(all)
  }

  async notices(): Promise<string[]> {
    await this.confirm()
    const names = await readdir(this.recent).catch(unlessMissing).catch(unusable)
    await this.confirm()
    return noticesAmong(names ?? [])
  }

  async forgetOldNotices(): Promise<void> {
    for (const name of outdatedNotices(await filesIn(this.recent))) await rm(join(this.recent, name), { force: true })
  }

  async read(stack: string): Promise<string | undefined> {
    return readFile(this.fileOf(stack), 'utf8').catch(async (error) => {
      if (isMissing(error)) return undefined
      await this.confirm()
      throw new StackhandError('state_unreadable', `the state cannot be read: ${error.code}`)
    })
  }

  removal(stack: string): Promise<string | undefined> {
    return readFile(join(this.removals, stack), 'utf8').catch(unlessMissing).catch(unusable)
  }

  async forgetRemovals(before: Date): Promise<void> {
    for (const { name, modified } of await filesIn(this.removals))
      if (modified && modified < before) await rm(join(this.removals, name), { force: true })
  }

  override async shutOut({ stack, fence }: Lease): Promise<void> {
    const names = await readdir(this.staging).catch(unlessMissing).catch(unusable)
    const isEarlier = (other: string, its: number): boolean => other === stack && its < fence
    if (!names || (await this.fenceOff(names, isEarlier).catch(unusable))) await this.confirm()
  }

  async takeOver(lease: Lease, confirm: () => Promise<unknown>): Promise<StateWriter> {
    const { stack, fence } = lease
    const mine = join(this.staging, `${stack}@${fence}`)
    const close = (): Promise<void> => removeFolder(mine)
    const making = this.makeStaging(mine)
    try {
      // A later holder sees this one's folder, since the lease is confirmed after it was made. An earlier holder's was
      // there before the lease was taken, so looking for that need not wait.
      await Promise.all([this.shutOut(lease), this.confirm(), making.then(confirm)])
    } catch (error) {
      await Promise.allSettled([making.then(close, close)])
      throw error
    }
    const [staged, published] = [join(mine, 'state.json'), this.fileOf(stack)]
    const put = async (file: string, text: string): Promise<void> => {
      try {
        await writeFile(staged, text, { mode: 0o600, flush: true })
        await Promise.all([mkdir(dirname(file), { recursive: true, mode: 0o700 }), this.leaveNotice(stack)])
        await rename(staged, file)
        // The journal is emptied next, so the rename has to survive a power cut.
        const folder = await open(dirname(file))
        await folder.sync().finally(() => folder.close())
      } catch (error) {
        await this.confirm()
        if (isMissing(error)) throw leaseLost()
        unusable(error)
      }
    }
    return {
      publish: (checkpoint) => put(published, checkpoint),
      noteRemoval: (note) => put(join(this.removals, stack), note),
      remove: () => rename(published, staged).catch(unlessMissing),
      close,
    }
  }

  /** It need not survive a power cut, since a worker that starts looks at every state. */
  private async leaveNotice(stack: string): Promise<void> {
    const [version] = await Promise.all([this.versionOf(stack), mkdir(this.recent, { recursive: true, mode: 0o700 })])
    await writeFile(join(this.recent, newNotice(stack, version)), '', { mode: 0o600 })
  }

  private async versionOf(stack: string): Promise<string> {
    const file = await stat(this.fileOf(stack)).catch(() => undefined)
    return file ? `${file.size}-${file.mtimeMs}` : ''
  }

  private async makeStaging(folder: string): Promise<void> {
    await mkdir(folder, { mode: 0o700 }).catch(async () => {
      // Nothing is made on a bare mount point, or else it is not used.
      await this.confirm()
      await mkdir(folder, { recursive: true, mode: 0o700 }).catch(unusable)
      await this.confirm()
    })
  }

  /** Linked into place, so that of two workers that start together neither reads half an ID. */
  private async identify(): Promise<string> {
    const [id, file] = [newId('bkd'), join(this.root, LAYOUT.id)]
    const known = await readFile(file, 'utf8').catch(unlessMissing)
    if (known) return known
    const draft = join(this.staging, id)
    await writeFile(draft, id, { flush: true })
    await link(draft, file).catch((error) => (error.code === 'EEXIST' ? undefined : rename(draft, file)))
    await rm(draft, { force: true })
    return readFile(file, 'utf8')
  }

  /** Says whether any of these staging folders was stale. */
  private async fenceOff(names: string[], isStale: (stack: string, fence: number) => boolean): Promise<boolean> {
    const stale = names.filter((name) => {
      const [stack = '', fence] = name.split('@')
      return isStale(stack, Number(fence))
    })
    for (const name of stale) await removeFolder(join(this.staging, name))
    return stale.length > 0
  }

  private fileOf(stack: string): string {
    return join(this.stacks, `${stack}.json`)
  }
}

async function filesIn(folder: string): Promise<{ name: string; modified?: Date }[]> {
  const files = []
  for (const name of (await readdir(folder).catch(unlessMissing)) ?? [])
    files.push({ name, modified: (await stat(join(folder, name)).catch(unlessMissing))?.mtime })
  return files
}

function removeFolder(folder: string): Promise<void> {
  // It is mostly empty, and then one call does.
  return rmdir(folder).catch(() => rm(folder, { recursive: true, force: true, maxRetries: 3 }))
}

function isMissing(error: unknown): boolean {
  return (error as { code?: string }).code === 'ENOENT'
}

function unlessMissing(error: unknown): undefined {
  if (!isMissing(error)) throw error
}

function unusable(error: unknown): never {
  throw backendUnavailable((error as { code?: string }).code ?? messageOf(error))
}
