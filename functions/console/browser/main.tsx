import { render } from 'preact'
import { App } from './app.tsx'
import { followLinks } from './lib/location.ts'

followLinks()
render(<App />, document.getElementById('console') as HTMLElement)
