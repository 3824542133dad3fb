'use strict'

// Runs the JS tests. Node 20 takes no glob, and given the folder it would run the support files too.

const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')

const folder = path.join(__dirname, '..', '__test__')
const files = fs.readdirSync(folder).filter((file) => /\.test\.m?js$/.test(file))
const args = ['--test', '--test-reporter=spec', ...files.map((file) => path.join(folder, file))]
process.exitCode = spawnSync(process.execPath, args, { stdio: 'inherit' }).status ?? 1
