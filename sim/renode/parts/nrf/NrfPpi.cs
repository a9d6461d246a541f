// The nRF52840's PPI, without its fixed channels. Renode's model starts a task only at the end of a time quantum.
using System.Collections.Generic;
using System.Linq;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.Miscellaneous;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class NrfPpi : Part
    {
        public NrfPpi(IMachine machine) : base(machine)
        {
        }

        public override long Size => 0x1000;

        public override uint ReadDoubleWord(long offset) => this[offset is EnableSet or EnableClear ? Enabled : offset];

        public override void WriteDoubleWord(long offset, uint value)
        {
            switch(offset)
            {
            case < GroupTasksEnd: WriteDoubleWord(offset % 8 == 0 ? EnableSet : EnableClear, this[Groups + offset / 8 * 4]); break;
            case EnableSet: this[Enabled] |= value; break;
            case EnableClear: this[Enabled] &= ~value; break;
            default: this[offset] = value; break;
            }
            var isEvent = offset >= Events && offset < Events + 8 * Channels && offset % 8 == 0;
            if(isEvent && machine.SystemBus.WhatIsAt(value) is { Peripheral: INRFEventProvider source } found && sources.Add(source))
            {
                source.EventTriggered += happened => Pass(found.RegistrationPoint.Range.StartAddress + happened);
            }
        }

        private void Pass(ulong happened)
        {
            foreach(var channel in Enumerable.Range(0, Channels).Where(each => Flag(Enabled, each) && this[Events + 8 * each] == happened).ToArray())
            {
                foreach(var task in new[] { this[Tasks + 8 * channel], this[Forks + 4 * channel] }.Where(task => task != 0))
                {
                    machine.SystemBus.WriteDoubleWord(task, 1);
                }
            }
        }

        private readonly HashSet<INRFEventProvider> sources = new HashSet<INRFEventProvider>();

        private const int Channels = 20;
        private const long GroupTasksEnd = 0x030, Enabled = 0x500, EnableSet = 0x504, EnableClear = 0x508, Events = 0x510, Tasks = 0x514, Groups = 0x800, Forks = 0x910;
    }
}
