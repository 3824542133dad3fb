#!/usr/bin/env node
'use strict'

const args = process.argv.slice(2)
// The status line runs twice a second, so it loads nothing that only the other commands need.
if (args[0] === 'statusline' && !args.includes('--help') && !args.includes('-h')) {
  require('../lib/sources/copilot/cli/statusline.js').main()
} else {
  require('../lib/command.js').main(args)
}
