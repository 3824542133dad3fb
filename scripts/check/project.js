'use strict'

// A user's project, outside the checkout, and what it does with the package once that is installed.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { readJson, root, run, scratch, writeJson } = require('../shell.js')

/** A project that has the programs in user/, and no dependency yet. */
function createProject() {
  const project = scratch()
  writeJson(path.join(project, 'package.json'), { name: 'user', private: true })
  fs.cpSync(path.join(__dirname, 'user'), project, { recursive: true })
  return project
}

/**
 * Observes a batch with the library, and reads its log back with the command.
 * @param {string} project
 * @param {string[]} [node] what starts Node, if it is not the one that runs this
 */
async function smokeTest(project, node) {
  const options = { cwd: project }
  const summary = JSON.parse(await run([...(node ?? [process.execPath]), 'smoke.mjs'], options))
  const command = [...(node ?? []), path.join(project, 'node_modules', '.bin', 'squad-observe')]
  const read = await run([...command, 'summary', summary.logPath, '--json'], options)
  assert.deepEqual(JSON.parse(read).totals, summary.totals)
  const version = await run([...command, '--version'], options)
  assert.equal(version.trim().split(' ').at(-1), readJson('package.json').version)
}

/** Runs the four-agent demo there, on the Copilot SDK of the checkout. @param {string} project */
async function runDemo(project) {
  fs.cpSync(path.join(root, 'examples'), path.join(project, 'examples'), { recursive: true })
  const env = {
    NODE_PATH: path.join(root, 'node_modules'),
    SQUAD_OBSERVE: '1',
    // The scripted model, whatever the caller's shell has chosen.
    DEMO_MODEL: '',
    DEMO_BASE_URL: '',
    DEMO_API_KEY: '',
  }
  const output = await run([process.execPath, path.join('examples', 'team.js')], { cwd: project, env })
  assert.match(output, /4 of 4 sessions match/)
}

/** Does one check and says so. @param {string} claim @param {() => unknown} work */
async function check(claim, work) {
  try {
    await work()
  } catch (error) {
    console.log(`FAILED  ${claim}`)
    throw error
  }
  console.log(`ok  ${claim}`)
}

module.exports = { check, createProject, runDemo, smokeTest }
