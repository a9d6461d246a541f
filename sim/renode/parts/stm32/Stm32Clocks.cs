// The clock trees of the STM32F429 and H743, on a Nucleo's 8 MHz. Renode's models forget the dividers, which drivers read
// back to set a sensor's rate. Every oscillator is ready at once, and no clock is gated.
using System;
using System.Linq;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.CPU;
using Antmicro.Renode.Peripherals.IRQControllers;
using Antmicro.Renode.Peripherals.Timers;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public abstract class Stm32Clocks : Part
    {
        // All in hertz.
        public abstract double Core { get; }

        public abstract double Apb(int number);

        // Of the I2S or the SAI.
        public abstract double Audio { get; }

        protected Stm32Clocks(IMachine machine) : base(machine)
        {
        }

        protected abstract double Ahb { get; }

        protected static double AhbDivider(uint field) => field < 8 ? 1 : 2 << (int)(field < 12 ? field - 8 : field - 7);

        protected static double ApbDivider(uint field) => field < 4 ? 1 : 2 << (int)(field - 4);

        // Until firmware chooses a clock, the platform's holds.
        protected void Apply()
        {
            if(!(Core >= 1e6 && Core < 1e9))
            {
                return;
            }
            machine.GetPeripheralsOfType<NVIC>().First().Frequency = (ulong)Core;
            machine.GetPeripheralsOfType<CycleCounter>().FirstOrDefault()?.SetRate(Core);
            machine.SystemBus.GetCPUs().OfType<BaseCPU>().First().PerformanceInMips = (uint)Math.Round(Core / 1e6);
            // The rate holds only from the CPU's next round of execution on.
            if(machine.SystemBus.TryGetCurrentCPU(out var cpu))
            {
                (cpu as IControllableCPU)?.RequestReturn();
            }
            foreach(var entry in machine.SystemBus.GetRegisteredPeripherals().Where(each => each.Peripheral is STM32_Timer))
            {
                var bus = Apb(entry.RegistrationPoint.Range.StartAddress < Apb2Start ? 1 : 2);
                ((STM32_Timer)entry.Peripheral).Frequency = (ulong)Math.Min(2 * bus, Ahb);
            }
        }

        protected const double Crystal = 8e6;

        private const ulong Apb2Start = 0x40010000;
    }

    public class Stm32F4Clocks : Stm32Clocks
    {
        public Stm32F4Clocks(IMachine machine) : base(machine)
        {
        }

        public override double Core => Field(Config, 0, 2) switch
        {
            0 => Internal,
            1 => Crystal,
            _ => PllInput * Field(Pll, 6, 9) / (2 * Field(Pll, 16, 2) + 2)
        } / AhbDivider(Field(Config, 4, 4));

        public override double Apb(int number) => Core / ApbDivider(Field(Config, 7 + 3 * number, 3));

        public override double Audio => Flag(Control, 26) ? PllInput * Field(AudioPll, 6, 9) / Field(AudioPll, 28, 3) : 0;

        public override uint ReadDoubleWord(long offset) => offset switch
        {
            Control => this[Control] & ~(Oscillators << 1) | (this[Control] & Oscillators) << 1,
            Config => this[Config] & ~0xCu | Field(Config, 0, 2) << 2,
            Backup or Status => this[offset] & ~2u | Field(offset, 0, 1) << 1,
            _ => this[offset]
        };

        public override void WriteDoubleWord(long offset, uint value)
        {
            this[offset] = value;
            if(offset == Config)
            {
                Apply();
            }
        }

        protected override double Ahb => Core;

        protected override uint AtReset(long offset) => offset switch { Control => 0x81, Pll => 0x24003010, AudioPll or SaiPll => 0x24003000, _ => 0 };

        private double PllInput => (Flag(Pll, 22) ? Crystal : Internal) / Field(Pll, 0, 6);

        private const double Internal = 16e6;
        private const uint Oscillators = 0x15010001;
        private const long Control = 0x00, Pll = 0x04, Config = 0x08, Backup = 0x70, Status = 0x74, AudioPll = 0x84, SaiPll = 0x88;
    }

    public class Stm32H7Clocks : Stm32Clocks
    {
        public Stm32H7Clocks(IMachine machine) : base(machine)
        {
        }

        public override double Core => (Field(Config, 0, 2) == 3 ? Pll(1, P) : Source(Field(Config, 0, 2))) / AhbDivider(Field(Domain1, 8, 4));

        public override double Apb(int number) => Ahb / ApbDivider(Field(Domain2, 4 * number, 3));

        public override double Audio => Field(Domain2Kernels, 0, 3) switch { 0 => Pll(1, Q), 1 => Pll(2, P), 2 => Pll(3, P), 4 => Peripherals, _ => 0 };

        public double Adc(bool isSynchronous) => isSynchronous ? Ahb : Field(Domain3Kernels, 16, 2) switch { 0 => Pll(2, P), 1 => Pll(3, R), _ => Peripherals };

        public override uint ReadDoubleWord(long offset) => offset switch
        {
            Control => this[Control] & ~(Oscillators << 1 | 4) | (this[Control] & Oscillators) << 1 | Bit(2, Flag(Control, 0)) | AlwaysReady,
            Config => this[Config] & ~0x38u | Field(Config, 0, 3) << 3,
            Backup or Status => this[offset] & ~2u | Field(offset, 0, 1) << 1,
            _ => this[offset]
        };

        public override void WriteDoubleWord(long offset, uint value)
        {
            this[offset] = value;
            hasChosen |= offset == Config;
            if(hasChosen && offset is Config or Domain1 or Domain2)
            {
                Apply();
            }
        }

        protected override double Ahb => Core / AhbDivider(Field(Domain1, 0, 4));

        protected override uint AtReset(long offset) => offset switch
        {
            Control => 1,
            PllInputs => 0x02020200,
            PllConfig => 0x01FF0000,
            FirstDividers or FirstDividers + 8 or FirstDividers + 16 => 0x01010280,
            _ => 0
        };

        private double Peripherals => Source(Field(Domain1Kernels, 28, 2));

        private double Source(uint index) => index switch { 0 => 64e6 / (1 << (int)Field(Control, 3, 2)), 1 => 4e6, 2 => Crystal, _ => 0 };

        private double Pll(int number, int output)
        {
            var dividers = FirstDividers + 8 * (number - 1);
            var factor = Field(dividers, 0, 9) + 1 + (Flag(PllConfig, 4 * (number - 1)) ? Field(dividers + 4, 3, 13) / 8192.0 : 0);
            return Flag(Control, 22 + 2 * number) ? Source(Field(PllInputs, 0, 2)) / Field(PllInputs, 8 * number - 4, 6) * factor / (Field(dividers, output, 7) + 1) : 0;
        }

        private bool hasChosen;

        private const int P = 9, Q = 16, R = 24;
        private const uint Oscillators = 0x15011080, AlwaysReady = 0xC020;
        private const long Control = 0x00, Config = 0x10, Domain1 = 0x18, Domain2 = 0x1C, PllInputs = 0x28, PllConfig = 0x2C, FirstDividers = 0x30;
        private const long Domain1Kernels = 0x4C, Domain2Kernels = 0x50, Domain3Kernels = 0x58, Backup = 0x70, Status = 0x74;
    }
}
