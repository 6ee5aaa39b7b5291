#pragma once

#include "reconstruct/insertions.hpp"

namespace npe::detail::reconstruct {

/// Joins each core's readers, receivers and writers by queues, with a compute engine between them
/// where their times show one. Engines are added after the traced processors. Needs
/// ProcessorEvidence::recorded.
void add_pipelines(TracedProgram& traced);

}  // namespace npe::detail::reconstruct
