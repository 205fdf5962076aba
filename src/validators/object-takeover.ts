import type { Metadata } from '../helm/object.js';
import { wasGivenUpBy, type Owner, type Standing } from '../helm/ownership.js';

/** Whether a release that writes this object takes it from another, which needs a declared handover. */
export function isTheft(metadata: Metadata, standing: Standing, claimant: Owner): boolean {
  // A moved object reads as orphaned until its new release is installed, but its old one may not have it back.
  return standing === 'owned' || (standing !== 'own' && wasGivenUpBy(metadata, claimant));
}
