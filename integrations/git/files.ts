import { LRUCache } from 'lru-cache'
import { badRequest } from '../../core/util/errors.ts'
import { unless } from '../../core/util/service-error.ts'
import type { GitHost, TreeEntry } from './host.ts'

const CACHE_BYTES = 16 * 1024 * 1024
const BYTES_PER_ENTRY = 250
const SYMLINK = '120000'

/** A repository's files at any commit. Trees and blobs are named by their content, so none is fetched twice. */
export class Files {
  private readonly trees: LRUCache<string, TreeEntry[]>
  private readonly blobs: LRUCache<string, Buffer>
  private readonly mostBytes: number

  constructor(host: GitHost, mostBytes: number) {
    this.mostBytes = mostBytes
    // One level at a time, since a recursive listing is cut short in a large repository.
    this.trees = cached(host.tree, BYTES_PER_ENTRY)
    this.blobs = cached(host.blob, 1)
  }

  async hasCommit(commit: string): Promise<boolean> {
    return (await this.list(commit, []).catch(unless(404, 422))) !== undefined
  }

  /** What is in a folder; nothing if there is no such folder. */
  async list(commit: string, folder: string[]): Promise<TreeEntry[]> {
    let entries = await this.trees.forceFetch(commit)
    for (const step of folder) {
      const next = entries.find(({ path, type }) => path === step && type === 'tree')
      if (!next) return []
      entries = await this.trees.forceFetch(next.sha)
    }
    return entries
  }

  async find(commit: string, path: string): Promise<TreeEntry | undefined> {
    const steps = path.split('/')
    return (await this.list(commit, steps.slice(0, -1))).find((entry) => entry.path === steps.at(-1))
  }

  async read(entry: TreeEntry | undefined): Promise<Buffer> {
    if (!entry) throw badRequest('there is no such file at this commit')
    if (entry.type !== 'blob' || entry.mode === SYMLINK)
      throw badRequest('it is a folder, link or submodule, not a file')
    if ((entry.size ?? 0) > this.mostBytes)
      throw badRequest(`it has more than ${this.mostBytes} bytes (limits.bodyBytes)`)
    return this.blobs.forceFetch(entry.sha)
  }
}

function cached<Content extends { length: number }>(fetch: (sha: string) => Promise<Content>, bytesPerItem: number) {
  const sizeCalculation = ({ length }: Content): number => length * bytesPerItem + BYTES_PER_ENTRY
  return new LRUCache({ maxSize: CACHE_BYTES, ignoreFetchAbort: true, sizeCalculation, fetchMethod: fetch })
}
