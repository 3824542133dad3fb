'use strict'

// Installs the staged tarballs into empty projects and uses them:
//
//   node scripts/check/install.js [--pnpm] [--bun] [--no-demo]
//
// --pnpm and --bun add an install by that program from the PATH. With --no-demo it needs none of the dev dependencies.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { parseArgs } = require('node:util')
const { packageName, platformName } = require('../../lib/native.js')
const { platformNamed, tarballOf } = require('../release/platforms.js')
const { main, readJson, run, writeJson } = require('../shell.js')
const { check, createProject, runDemo, smokeTest } = require('./project.js')
const { startRegistry } = require('./registry.js')

main(async () => {
  const { values } = parseArgs({
    options: { pnpm: { type: 'boolean' }, bun: { type: 'boolean' }, 'no-demo': { type: 'boolean' } },
  })
  const { manifest } = platformNamed(platformName())
  const registry = await startRegistry()
  console.log(`Node ${process.version}, npm ${(await run(['npm', '--version'])).trim()}, ${platformName()}`)

  /** @param {string} cwd @param {...string} args */
  const npm = (cwd, ...args) => run(['npm', ...args, ...registry.flags('npm')], { cwd })

  /** @param {...string} args */
  const install = async (...args) => {
    const project = createProject()
    await npm(project, 'install', ...args)
    return project
  }

  /**
   * Expects the project to lack its binary, and then does as the error says.
   * @param {string} project
   * @param {string[]} toDelete
   */
  const mend = async (project, toDelete) => {
    await assert.rejects(smokeTest(project), (/** @type {Error} */ { message }) => {
      assert.ok(message.includes(`${manifest.name}@${manifest.version}, which is not installed`), message)
      assert.match(message, /Run `npm install --include=optional`.*delete node_modules and the lockfile/)
      return true
    })
    for (const name of toDelete) fs.rmSync(path.join(project, name), { recursive: true })
    await npm(project, 'install', '--include=optional')
    await smokeTest(project)
  }

  await check("npm fetches this platform's binary, and the library and the command work", async () => {
    await smokeTest(await install('squad-observe'))
    // An npm that doesn't know `libc` fetches both Linux binaries, and the loader chooses.
    const forThisMachine = packageName(`${process.platform}-${process.arch}`)
    const others = [...registry.fetched].filter((name) => !name.startsWith(forThisMachine))
    assert.deepEqual(others, ['squad-observe'])
  })

  await check(`it works with --ignore-scripts${values['no-demo'] ? '' : ', and runs the demo'}`, async () => {
    const project = await install('--ignore-scripts', 'squad-observe')
    await smokeTest(project)
    if (!values['no-demo']) await runDemo(project)
  })

  await check('the two tarballs install as files', async () => {
    await smokeTest(await install(tarballOf(readJson('package.json')), tarballOf(manifest)))
  })

  await check('after --omit=optional, the advice in the error mends it', async () => {
    await mend(await install('--omit=optional', 'squad-observe'), [])
  })

  await check("after a lockfile without this platform's package, the advice mends it", async () => {
    const project = await install('squad-observe')
    const lock = readJson(project, 'package-lock.json')
    delete lock.packages[`node_modules/${manifest.name}`]
    writeJson(path.join(project, 'package-lock.json'), lock)
    fs.rmSync(path.join(project, 'node_modules'), { recursive: true })
    await npm(project, 'install')
    // Newer versions of npm notice the hole, and fill it.
    if (fs.existsSync(path.join(project, 'node_modules', manifest.name))) await smokeTest(project)
    else await mend(project, ['node_modules', 'package-lock.json'])
  })

  if (values.pnpm) {
    await check(`pnpm ${(await run(['pnpm', '--version'])).trim()} installs it`, async () => {
      const project = createProject()
      await run(['pnpm', 'add', 'squad-observe', ...registry.flags('pnpm')], { cwd: project })
      await smokeTest(project)
    })
  }

  if (values.bun) {
    await check(`Bun ${(await run(['bun', '--version'])).trim()} installs it, and runs it`, async () => {
      const project = createProject()
      await run(['bun', 'add', 'squad-observe', ...registry.flags('bun')], { cwd: project })
      await smokeTest(project, ['bun'])
    })
  }
})
