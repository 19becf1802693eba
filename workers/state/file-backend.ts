import { mkdir, open, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { messageOf, StackhandError } from '../../core/errors.ts'
import { PROJECT } from '../../core/pulumi.ts'
import { type Lease, leaseLost } from '../../core/store/database.ts'

/** The right to replace one stack's state. It ends when a later lease on the stack takes its own. */
export interface StateWriter {
  publish(checkpoint: string): Promise<void>
  remove(): Promise<void>
  close(): Promise<void>
}

export interface StateBackend {
  /** Makes the backend if need be, and fails if it cannot be written. */
  prepare(): Promise<void>
  read(stack: string): Promise<string | undefined>
  /** Shuts out every earlier holder. Read only after this. `confirm` must throw if the lease is lost. */
  takeOver(lease: Lease, confirm: () => Promise<unknown>): Promise<StateWriter>
}

/** A folder laid out as Pulumi's `file://` backend, so that the stock CLI can read it. */
export class FileBackend implements StateBackend {
  readonly root: string
  private readonly staging: string

  constructor(url: string, folder: string) {
    const path = url.slice('file://'.length).replace(/\?.*/, '')
    this.root = resolve(folder, path.replace(/^~(?=\/|$)/, homedir()))
    this.staging = join(this.root, '.staging')
  }

  async prepare(): Promise<void> {
    try {
      for (const folder of [dirname(this.fileOf('any')), this.staging])
        await mkdir(folder, { recursive: true, mode: 0o700 })
      await writeFile(join(this.root, '.pulumi/meta.yaml'), 'version: 1\n')
    } catch (error) {
      throw new StackhandError('invalid_config', `state.backend cannot be written: ${messageOf(error)}`)
    }
  }

  async read(stack: string): Promise<string | undefined> {
    return readFile(this.fileOf(stack), 'utf8').catch((error) => {
      if (!isMissing(error)) throw new StackhandError('state_unreadable', `the state cannot be read: ${error.code}`)
      return undefined
    })
  }

  /** A holder publishes by renaming out of a folder named for its fence, so removing that folder shuts it out. */
  async takeOver({ stack, fence }: Lease, confirm: () => Promise<unknown>): Promise<StateWriter> {
    const mine = join(this.staging, `${stack}@${fence}`)
    const close = (folder = mine): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 3 })
    await mkdir(mine, { recursive: true, mode: 0o700 })
    try {
      await confirm()
      for (const name of await readdir(this.staging)) {
        const [otherStack, otherFence] = name.split('@')
        if (otherStack === stack && Number(otherFence) < fence) await close(join(this.staging, name))
      }
    } catch (error) {
      await close()
      throw error
    }
    const [staged, published] = [join(mine, 'state.json'), this.fileOf(stack)]
    const publish = async (checkpoint: string): Promise<void> => {
      await mkdir(dirname(published), { recursive: true, mode: 0o700 })
      try {
        await writeFile(staged, checkpoint, { mode: 0o600, flush: true })
        await rename(staged, published)
      } catch (error) {
        throw isMissing(error) ? leaseLost() : error
      }
      // The journal is emptied next, so the rename has to survive a power cut.
      const folder = await open(dirname(published))
      await folder.sync().finally(() => folder.close())
    }
    const remove = (): Promise<void> =>
      rename(published, staged).catch((error) => {
        if (!isMissing(error)) throw error
      })
    return { publish, remove, close: () => close() }
  }

  private fileOf(stack: string): string {
    return join(this.root, '.pulumi/stacks', PROJECT, `${stack}.json`)
  }
}

function isMissing(error: unknown): boolean {
  return (error as { code?: string }).code === 'ENOENT'
}
