'use strict'

// Installs the staged tarballs for another platform, and uses them with a Node of that platform:
//
//   node scripts/check/foreign.js linux-arm64-gnu qemu-aarch64 -L /usr/aarch64-linux-gnu /path/to/node

const { platformNamed } = require('../release/platforms.js')
const { main, run } = require('../shell.js')
const { check, createProject, smokeTest } = require('./project.js')
const { startRegistry } = require('./registry.js')

main(async () => {
  const [name, ...node] = process.argv.slice(2)
  const { manifest } = platformNamed(name)
  if (node.length === 0)
    throw new Error(`After the platform, give the command that starts a Node for ${name}`)
  const registry = await startRegistry()

  await check(`the library and the command work on ${name}`, async () => {
    const project = createProject()
    const platform = ['os', 'cpu', 'libc']
      .filter((key) => manifest[key])
      .map((key) => `--${key}=${manifest[key]}`)
    await run(['npm', 'install', 'squad-observe', ...platform, ...registry.flags('npm')], { cwd: project })
    await smokeTest(project, node)
  })
})
