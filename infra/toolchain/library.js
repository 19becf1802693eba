import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { build } from 'esbuild'
import ts from 'typescript'
import { FOR_NODE } from './build.js'
import { PACKAGE_ROOT } from './ensure.js'

const ENTRIES = ['client/index.ts', 'cli/library/app.ts'].map((path) => join(PACKAGE_ROOT, path))

/** What the package exports. Unlike the command, it shares its dependencies with the program that imports it. */
export async function buildLibrary() {
  writeTypes()
  await build({ ...FOR_NODE, entryPoints: ENTRIES, outdir: 'dist/library', entryNames: '[name]', packages: 'external' })
}

/** Only the declarations that the entries' own lead to. `tsc` would work out all, which takes far longer. */
function writeTypes() {
  const { config } = ts.readConfigFile(join(PACKAGE_ROOT, 'tsconfig.json'), ts.sys.readFile)
  const program = ts.createProgram(ENTRIES, {
    ...ts.convertCompilerOptionsFromJson(config.compilerOptions, PACKAGE_ROOT).options,
    noEmit: false,
    noCheck: true,
    declaration: true,
    emitDeclarationOnly: true,
    typeRoots: [join(PACKAGE_ROOT, 'node_modules/@types')],
    rootDir: PACKAGE_ROOT,
    outDir: join(PACKAGE_ROOT, 'dist/types'),
  })
  const wanted = new Set(ENTRIES)
  for (const source of wanted) {
    const { emitSkipped } = program.emit(program.getSourceFile(source), (path, text) => {
      mkdirSync(dirname(path), { recursive: true })
      writeFileSync(path, text)
      for (const { fileName } of ts.preProcessFile(text).importedFiles) {
        if (fileName.startsWith('.')) wanted.add(resolve(dirname(source), fileName))
      }
    })
    if (emitSkipped) throw new Error(`the types of ${source} cannot be written; run "npm run typecheck"`)
  }
}
