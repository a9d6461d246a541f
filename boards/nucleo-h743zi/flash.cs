// The STM32H743's flash controller: two banks, and ECC over words of 32 bytes.
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.Memory;

namespace Antmicro.Renode.Peripherals.MTD
{
    public class StrictH7Flash : StrictFlash
    {
        public StrictH7Flash(IMachine machine, MappedMemory flash) : base(machine, flash, 0x08000000, 32, hasEcc: true)
        {
        }

        public override long Size => 0x200;

        protected override bool Unlocked => (control[0] & control[1] & Lock) == 0;

        protected override bool MayProgram(int offset) => (control[offset / BankSize] & (Lock | Programming)) == Programming;

        protected override void ResetRegisters()
        {
            control[0] = control[1] = Lock;
            status[0] = status[1] = lastKey = 0;
            access = 0x37;
        }

        protected override void OnTornRead(int offset)
        {
            status[offset / BankSize] |= DoubleEccError;
            if((machine.SystemBus.ReadDoubleWord(CoreConfiguration) & IgnoreBusFaults) == 0)
            {
                Violation($"the read of a torn word at offset 0x{offset:X} is a bus fault");
            }
        }

        protected override uint Read(long offset) => (offset % 0x100) switch
        {
            AccessRegister => access,
            ControlRegister => control[offset / 0x100],
            StatusRegister => Powered ? status[offset / 0x100] : Busy,
            _ => 0
        };

        protected override void Write(long offset, uint value)
        {
            var bank = (int)offset / 0x100;
            var locked = (control[bank] & Lock) != 0;
            switch(offset % 0x100)
            {
            case AccessRegister:
                access = value;
                break;
            case KeyRegister:
                if(!locked || value != (lastKey == FirstKey ? SecondKey : FirstKey))
                {
                    Violation("a wrong or needless key locks the controller until the next reset");
                }
                else if(value == SecondKey)
                {
                    control[bank] &= ~Lock;
                }
                lastKey = value;
                break;
            case ControlRegister when !locked:
                control[bank] = value & ~Start;
                if((value & (Start | SectorErase)) == (Start | SectorErase))
                {
                    Erase(bank * BankSize + ((int)(value >> 8) & 7) * SectorSize, SectorSize);
                }
                break;
            case ClearRegister:
                status[bank] &= ~value;
                break;
            }
        }

        private readonly uint[] control = { Lock, Lock }, status = { 0, 0 };
        private uint access, lastKey;

        private const int BankSize = 1024 * 1024, SectorSize = 128 * 1024;
        private const long AccessRegister = 0x00, KeyRegister = 0x04, ControlRegister = 0x0C, StatusRegister = 0x10, ClearRegister = 0x14;
        private const uint Lock = 1, Programming = 2, SectorErase = 4, Start = 0x80, Busy = 5, DoubleEccError = 1 << 26;
        private const uint FirstKey = 0x45670123, SecondKey = 0xCDEF89AB;
        private const uint CoreConfiguration = 0xE000ED14, IgnoreBusFaults = 1 << 8;
    }
}
