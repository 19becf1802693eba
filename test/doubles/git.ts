import { createHash } from 'node:crypto'

const shaOf = (value) => createHash('sha1').update(JSON.stringify(value)).digest('hex')

/** A repository's objects. A file is text, bytes, or `{ link }`. */
export function gitObjects() {
  const [commits, trees, blobs] = [new Map(), new Map(), new Map()]

  function store(files) {
    const names = [...new Set(Object.keys(files).map((path) => path.split('/')[0]))].sort()
    const entries = names.map((path) => {
      if (!(path in files)) {
        const inside = Object.entries(files).filter(([name]) => name.startsWith(`${path}/`))
        const sha = store(Object.fromEntries(inside.map(([name, file]) => [name.slice(path.length + 1), file])))
        return { path, mode: '040000', type: 'tree', sha }
      }
      const isLink = typeof files[path].link === 'string'
      const bytes = Buffer.from(isLink ? files[path].link : files[path])
      const sha = shaOf(bytes.toString('base64'))
      blobs.set(sha, bytes)
      return { path, mode: isLink ? '120000' : '100644', type: 'blob', sha, size: bytes.length }
    })
    trees.set(shaOf(entries), entries)
    return shaOf(entries)
  }

  /** `changes` go on top of the first parent; null deletes a file. */
  function commit(parents, changes, { author = null, committer = author, message = 'Change' } = {}) {
    const all = Object.entries({ ...commits.get(parents[0])?.files, ...changes })
    const files = Object.fromEntries(all.filter(([, file]) => file !== null))
    const sha = shaOf([parents, commits.size, Math.random()])
    commits.set(sha, {
      sha,
      parents,
      files,
      author,
      committer,
      message,
      tree: store(files),
      date: new Date(commits.size * 1000).toISOString(),
    })
    return sha
  }

  function ancestry(sha) {
    const found = new Set([sha])
    for (const one of found) for (const parent of commits.get(one).parents) found.add(parent)
    return [...commits.keys()].filter((one) => found.has(one))
  }

  function forkOf(from, to) {
    const base = ancestry(from)
    return ancestry(to).findLast((sha) => base.includes(sha))
  }

  function changesBetween(from, to) {
    const [before, after] = [from, to].map((sha) => commits.get(sha).files)
    const paths = Object.keys({ ...before, ...after }).filter((path) => before[path] !== after[path])
    return Object.fromEntries(paths.map((path) => [path, after[path] ?? null]))
  }

  return { commits, trees, blobs, commit, ancestry, forkOf, changesBetween }
}
