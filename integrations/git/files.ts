import { LRUCache } from 'lru-cache'
import { badRequest, MissingFile } from '../../core/util/errors.ts'
import { ServiceError, unless } from '../../core/util/service-error.ts'
import type { GitHost, TreeEntry, TreePlace } from './host.ts'

const CACHE_BYTES = 16 * 1024 * 1024
const BYTES_PER_ENTRY = 250
const SYMLINK = '120000'

/** A repository's files at any commit. Trees and blobs are named by their content, so none is fetched twice. */
export class Files {
  private readonly trees: LRUCache<string, TreeEntry[], TreePlace>
  private readonly blobs: LRUCache<string, Buffer, number>
  private readonly mostBytes: number

  constructor(host: GitHost, mostBytes: number) {
    this.mostBytes = mostBytes
    // One level at a time, since a recursive listing is cut short in a large repository.
    this.trees = cached(BYTES_PER_ENTRY, async (sha, place: TreePlace) => {
      const entries = await host.tree(sha, place)
      if (entries) return entries
      // With a part of it, the files that are left out would seem to be deleted.
      throw new ServiceError(`the folder "/${place.path}" has more entries than can be listed`, { final: true })
    })
    this.blobs = cached(1, host.blob)
  }

  async hasCommit(commit: string): Promise<boolean> {
    return (await this.list(commit, []).catch(unless(400, 404, 422))) !== undefined
  }

  /** What is in a folder; nothing if there is no such folder. */
  async list(commit: string, folder: string[]): Promise<TreeEntry[]> {
    let entries = await this.trees.forceFetch(commit, { context: { commit, path: '' } })
    for (const [at, step] of folder.entries()) {
      const next = entries.find(({ path, type }) => path === step && type === 'tree')
      if (!next) return []
      entries = await this.trees.forceFetch(next.sha, { context: { commit, path: folder.slice(0, at + 1).join('/') } })
    }
    return entries
  }

  async find(commit: string, path: string): Promise<TreeEntry | undefined> {
    const steps = path.split('/')
    return (await this.list(commit, steps.slice(0, -1))).find((entry) => entry.path === steps.at(-1))
  }

  async read(entry: TreeEntry | undefined): Promise<Buffer> {
    if (!entry) throw new MissingFile('there is no such file at this commit')
    if (entry.type !== 'blob' || entry.mode === SYMLINK)
      throw badRequest('it is a folder, link or submodule, not a file')
    // Not every host tells a file's size beforehand.
    const isTooLarge = (entry.size ?? 0) > this.mostBytes
    const content = isTooLarge ? undefined : await this.blobs.forceFetch(entry.sha, { context: this.mostBytes })
    if (!content || content.length > this.mostBytes)
      throw badRequest(`it has more than ${this.mostBytes} bytes (limits.bodyBytes)`)
    if (content.length < (entry.size ?? 0)) throw badRequest("it is larger than the git host's API hands out")
    return content
  }
}

function cached<Content extends { length: number }, Context>(
  bytesPerItem: number,
  fetch: (sha: string, context: Context) => Promise<Content>,
): LRUCache<string, Content, Context> {
  return new LRUCache({
    maxSize: CACHE_BYTES,
    ignoreFetchAbort: true,
    sizeCalculation: ({ length }) => length * bytesPerItem + BYTES_PER_ENTRY,
    fetchMethod: (sha, _stale, { context }) => fetch(sha, context),
  })
}
