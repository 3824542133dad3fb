'use strict'

// Runs the JS tests: node scripts/test.js [--quick] [SUBJECT...]
//
// A subject is a folder of __test__/. A file that is named *.slow.test.js starts an agent runtime, needs a tool such
// as tmux or a C compiler, or is slow by nature. --quick leaves those files out.

const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')
const { parseArgs } = require('node:util')
const { main, root } = require('./shell.js')

const folder = path.join(root, '__test__')

/** Node 20 takes no glob, and given a folder it would run the support files too. @param {string} subject */
function filesOf(subject) {
  const names = fs.readdirSync(path.join(folder, subject)).filter((name) => name.endsWith('.test.js'))
  return names.map((name) => path.join(folder, subject, name))
}

main(() => {
  const { values, positionals } = parseArgs({
    options: { quick: { type: 'boolean' } },
    allowPositionals: true,
  })
  const subjects = fs
    .readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && filesOf(entry.name).length > 0)
    .map(({ name }) => name)
  const unknown = positionals.find((name) => !subjects.includes(name))
  if (unknown !== undefined)
    throw new Error(`"${unknown}" is no subject. Choose from: ${subjects.join(', ')}`)

  const files = (positionals.length > 0 ? positionals : subjects)
    .flatMap(filesOf)
    .filter((file) => !(values.quick && file.endsWith('.slow.test.js')))
  // Given no file, Node would look for tests by itself.
  if (files.length === 0)
    throw new Error(`All tests of ${positionals.join(', ')} are slow: leave out --quick`)

  // Most tests spend part of their time waiting for another process, so one file a core would leave cores idle.
  const concurrency = os.availableParallelism() + 2
  const args = ['--test', '--test-reporter=spec', `--test-concurrency=${concurrency}`, ...files]
  process.exitCode = spawnSync(process.execPath, args, { stdio: 'inherit' }).status ?? 1
})
