'use strict'

// Installs the last commit into an empty project by its git URL, which builds it from source, and uses it.

const path = require('node:path')
const { pathToFileURL } = require('node:url')
const { main, root, run } = require('../shell.js')
const { check, createProject, runDemo, smokeTest } = require('./project.js')

main(async () => {
  // The checkout lends its compiled dependencies. Our own crates are removed before, so that they are compiled
  // from what git delivers, and after, so that the checkout doesn't take that build for its own.
  const env = { CARGO_TARGET_DIR: path.resolve(root, process.env.CARGO_TARGET_DIR ?? 'target') }
  const forgetCrates = () =>
    run(['cargo', 'clean', '--workspace', '--release', '--target=host-tuple'], { env })

  await check('a git install builds, and the library, the command and the demo work', async () => {
    const project = createProject()
    const commit = (await run(['git', 'rev-parse', 'HEAD'])).trim()
    const url = `git+${pathToFileURL(root)}#${commit}`
    await forgetCrates()
    try {
      await run(['npm', 'install', '--allow-git=root', url], { cwd: project, env })
    } finally {
      await forgetCrates()
    }
    await smokeTest(project)
    await runDemo(project)
  })
})
