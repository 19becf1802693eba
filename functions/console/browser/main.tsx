import { render } from 'preact'
import { App } from './app.tsx'
import { followLinks } from './lib/location.ts'
import { keepScrollPositions } from './lib/scroll.ts'

followLinks()
keepScrollPositions()
render(<App />, document.getElementById('console') as HTMLElement)
