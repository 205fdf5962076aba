import { writeFileSync } from 'node:fs';
import { INSTALL_YAML, installYaml } from './chart.js';

writeFileSync(INSTALL_YAML, await installYaml());
