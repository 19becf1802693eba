import type { Mapping } from '../../core/config/git-hooks.ts'
import { mapValues } from '../../core/util/json.ts'
import { filesReadBy } from './read-stack-file.ts'
import type { RepoContext } from './repo-context.ts'

/** A file that feeds a stack, as the config maps it. */
export interface StackFile extends Mapping {
  /** Another file that comes to the same stack name. */
  conflictsWith?: string
}

export interface StackChange {
  file: StackFile
  isDeleted: boolean
}

const AT_ONCE = 8

export async function stackFilesAt(repo: RepoContext, sha: string): Promise<StackFile[]> {
  const byStack = new Map<string, StackFile>()
  for (const mapping of repo.repository.stacks) {
    for (const name of await namesFor(repo, sha, mapping.path)) {
      const file = { ...filledIn(mapping, { name, sha }), path: mapping.path.replace('*', () => name) }
      if (!(await repo.files.find(sha, file.path))) continue
      const first = byStack.get(file.stack)
      byStack.set(file.stack, first ? { ...first, conflictsWith: file.path } : file)
    }
  }
  return [...byStack.values()]
}

export function previewsOf({ repository }: RepoContext, number: number, sha: string): StackFile[] {
  return repository.previews.map((mapping) => filledIn(mapping, { number: String(number), sha }))
}

/** The stacks whose request differs between two commits. It parses no file that is new in `to`. */
export async function changedStacks(repo: RepoContext, from: string | undefined, to: string): Promise<StackChange[]> {
  const [before, after] = [from ? await stackFilesAt(repo, from) : [], await stackFilesAt(repo, to)]
  const isSame = async (file: StackFile): Promise<boolean> => {
    const old = before.find(({ stack }) => stack === file.stack)
    if (!from || JSON.stringify(old) !== JSON.stringify(file) || !(await sameFile(repo, from, to, file.path)))
      return false
    for (const path of await filesReadBy(repo, from, file.path))
      if (!(await sameFile(repo, from, to, path))) return false
    return true
  }
  const same: boolean[] = []
  while (same.length < after.length) {
    same.push(...(await Promise.all(after.slice(same.length, same.length + AT_ONCE).map(isSame))))
  }
  return [
    ...after.filter((_, index) => !same[index]).map((file) => ({ file, isDeleted: false })),
    ...before
      .filter((old) => !after.some(({ stack }) => stack === old.stack))
      .map((file) => ({ file, isDeleted: true })),
  ]
}

async function sameFile({ files }: RepoContext, from: string, to: string, path: string): Promise<boolean> {
  return (await files.find(from, path))?.sha === (await files.find(to, path))?.sha
}

/** What the `*` in a path can stand for. */
async function namesFor({ files }: RepoContext, sha: string, path: string): Promise<string[]> {
  const steps = path.split('/')
  const at = steps.findIndex((step) => step.includes('*'))
  if (at < 0) return ['']
  const [start = '', end = ''] = steps[at]?.split('*') ?? []
  return (await files.list(sha, steps.slice(0, at)))
    .filter(({ path, type }) => (type === 'tree') === at < steps.length - 1 && !path.startsWith('.'))
    .map((entry) => entry.path)
    .filter((name) => name.startsWith(start) && name.endsWith(end) && name.length > start.length + end.length)
    .map((name) => name.slice(start.length, name.length - end.length))
}

function filledIn(mapping: Mapping, names: Record<string, string>): StackFile {
  const fill = (text: string): string => text.replace(/\{(name|number|sha)\}/g, (whole, key) => names[key] ?? whole)
  return { ...mapping, stack: fill(mapping.stack), values: mapValues(mapping.values, fill) }
}
